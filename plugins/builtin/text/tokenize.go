package text

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/tokenizer"
)

const typesField = "token_type_ids"

const largestTokenizer = 256 << 20

var tokenizeSpec = op.Spec{
	Name: "text.tokenize", Kind: op.Map, Traits: op.Traits{Deterministic: true, Cost: 5},
	Doc: "Turns a string, or UTF-8 bytes, into the ids that Hugging Face's `tokenizers` library gives.",
	Params: []op.Param{
		{Name: "path", Type: op.Path, Required: true, Asset: true, InFolder: tokenizerName, Doc: "A `tokenizer.json`, a model's folder that has it, or `hf://ORG/NAME`."},
		{Name: "special_tokens", Type: op.Bool, Default: true, Doc: "Add the tokens that the file puts around a text, such as `[CLS]` and `[SEP]`."},
		{Name: "start", Type: op.Strings, Doc: "Tokens to put first, as the vocabulary spells them."},
		{Name: "end", Type: op.Strings, Doc: "Tokens to put last."},
		{
			Name: "max_length", Type: op.Int, Min: new(0.0), Max: new(float64(math.MaxInt32)),
			Doc: "Cut the text so that there are at most this many tokens, all included. Without it, or with 0, nothing is cut.",
		},
		{Name: "truncate", Type: op.String, Choices: []string{"right", "left"}, Doc: "The side that is cut. The default is the file's, else right."},
		{
			Name: "pad_to", Type: op.Int, Min: new(0.0), Max: new(float64(tokenizer.MaxLength)),
			Doc: "Pad a shorter result to this length. Without it, or with 0, nothing is padded.",
		},
		{Name: "pad_token", Type: op.String, Doc: "The token to pad with. The default is the file's."},
		{Name: "dtype", Type: op.String, Default: "int64", Choices: []string{"int64", "int32", "uint32", "uint16"}, Doc: "The type of the ids."},
		{Name: "output", Type: op.String, Default: tokensField, Doc: "The field for the ids."},
		{Name: "mask", Type: op.String, Doc: "A field, such as `attention_mask`, to hold an int64 1 for each token and 0 for each pad."},
		{Name: "pair", Type: op.String, Doc: "A field with a second text. The step then also writes `token_type_ids`, and cuts the longer text first."},
	},
	Reads:  []op.Port{{Field: "text"}},
	Writes: []op.Port{{Field: tokensField, Type: record.Type{Kind: record.Tensor, Role: record.Tokens, Shape: []int{record.AnyDim}}}},
}

type tokenizerFile struct {
	*tokenizer.Tokenizer
	digest string
}

func loadTokenizer(mapped []byte, _ string) (tokenizerFile, error) {
	defer unmap(mapped)
	if len(mapped) > largestTokenizer {
		return tokenizerFile{}, fmt.Errorf("it is past the limit of %d MiB for a tokenizer.json", largestTokenizer>>20)
	}
	t, err := tokenizer.Parse(mapped)
	return tokenizerFile{t, fmt.Sprintf("%016x", xxhash.Sum64(mapped))}, err
}

func tokenize() op.Operator {
	tokenizers := &files[tokenizerFile]{usualName: tokenizerName, load: loadTokenizer}
	return op.Operator{Spec: tokenizeSpec, Bind: func(cfg op.Config) (*op.Step, error) {
		spec := tokenizeSpec
		spec.Writes = nil // The parameters name them.
		step, err := op.NewStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		k := &tokenizeKernel{id: cfg.ID, input: step.Reads[0], output: cfg.Params.String("output"), mask: cfg.Params.String("mask")}
		k.pair = cfg.Params.String("pair")
		if err := k.checkFields(cfg); err != nil {
			return nil, err
		}
		file, err := tokenizers.get(cfg, "")
		if err != nil {
			return nil, err
		}
		if err := k.configure(file.Tokenizer, cfg.Params); err != nil {
			return nil, err
		}
		length := record.AnyDim
		if l := &k.layout; l.MaxLength > 0 && l.PadTo >= l.MaxLength {
			length = l.PadTo
		}
		step.Writes, step.Out = []string{k.output}, step.Out.With(k.output, record.TensorType(k.dtype, record.Tokens, length))
		if k.mask != "" {
			step.Writes, step.Out = append(step.Writes, k.mask), step.Out.With(k.mask, record.TensorType(record.Int64, record.NoRole, length))
		}
		if k.pair != "" {
			step.Reads = append(step.Reads, k.pair)
			step.Writes, step.Out = append(step.Writes, typesField), step.Out.With(typesField, record.TensorType(record.Int64, record.NoRole, length))
		}
		step.Kernel, step.Assets, step.Spell = k, file.digest, file.Spell
		return step, nil
	}}
}

type tokenizeKernel struct {
	id, input, output, mask string
	pair                    string
	parts                   []tokenizer.Part // of a pair
	tokenizer               *tokenizer.Tokenizer
	layout                  tokenizer.Layout
	dtype                   record.DType
}

func isText(kind record.Kind) bool { return kind == record.String || kind == record.Bytes }

func (k *tokenizeKernel) checkFields(cfg op.Config) error {
	switch have, _ := cfg.In.Lookup(k.input); {
	case cfg.Batched:
		return errors.New("it works on single texts, so put it before `batch`")
	case have.Kind != record.Null && !isText(have.Kind):
		return op.Mismatch(k.input, have, record.Type{Kind: record.String})
	case k.mask == k.output || k.mask == record.KeyField:
		return op.BadParam("mask", "needs a field of its own, not %q", k.mask)
	}
	if k.pair == "" {
		return checkOutput(k.output)
	}
	if k.output == typesField || k.mask == typesField {
		return op.BadParam("pair", "writes %q, so give the ids and the mask other fields", typesField)
	}
	if have, _ := cfg.In.Lookup(k.pair); have.Kind != record.Bytes {
		if err := op.Expect(cfg.In, k.pair, record.Type{Kind: record.String}); err != nil {
			return &op.ParamError{Name: "pair", Err: err}
		}
	}
	return checkOutput(k.output)
}

func (k *tokenizeKernel) configure(t *tokenizer.Tokenizer, p op.Params) (err error) {
	k.tokenizer = t
	if k.layout, err = layoutOf(t, p); err != nil {
		return err
	}
	if err := k.dtype.UnmarshalText([]byte(p.String("dtype"))); err != nil {
		return err
	}
	largest := slices.Max(slices.Concat(k.layout.Before, k.layout.After, []uint32{t.LargestID, k.layout.PadID}))
	if k.pair != "" {
		if k.parts, err = pairOf(t, p); err != nil {
			return err
		}
	}
	for _, part := range k.parts {
		largest = slices.Max(append([]uint32{largest}, part.IDs...))
	}
	if k.dtype == record.Uint16 && largest > math.MaxUint16 || k.dtype == record.Int32 && largest > math.MaxInt32 {
		return op.BadParam("dtype", "is %s, which cannot hold the id %d; use a wider type", k.dtype, largest)
	}
	return nil
}

// Run implements op.Kernel.
func (k *tokenizeKernel) Run(ctx context.Context, c *op.Chunk) error {
	encoder := k.tokenizer.Encoder()
	defer encoder.Release()
	return op.Each(k.id, func(c *op.Chunk, it *op.Item) error {
		text, err := textOf(it, k.input)
		if err != nil {
			return err
		}
		if k.pair != "" {
			return k.encodePair(encoder, c, it, text)
		}
		ids, err := encoder.Encode(text, &k.layout)
		if err == nil {
			k.store(c, it, ids)
		}
		return err
	}).Run(ctx, c)
}

func textOf(it *op.Item, field string) ([]byte, error) {
	text, err := it.Need(field)
	if err != nil {
		return nil, err
	}
	if !isText(text.Kind) {
		return nil, fmt.Errorf("field %q is %s, but the step needs a string", field, text.Kind)
	}
	return text.Data, nil
}

func (k *tokenizeKernel) encodePair(encoder *tokenizer.Encoder, c *op.Chunk, it *op.Item, first []byte) error {
	second, err := textOf(it, k.pair)
	if err != nil {
		return err
	}
	ids, types, err := encoder.EncodePair(first, second, k.parts, &k.layout)
	if err != nil {
		return err
	}
	k.store(c, it, ids)
	shape, start := k.padded(len(ids))
	out := c.Output(it, typesField, record.Int64, record.NoRole, shape)
	place(record.Elements[int64](out), start, types, k.layout.PadType)
	it.Set(typesField, out)
	return nil
}

// padded returns the shape of a result of n ids, and where they start in it.
func (k *tokenizeKernel) padded(n int) (shape record.Shape, start int) {
	shape = record.Dims(max(n, k.layout.PadTo))
	if k.layout.PadLeft {
		start = shape.Len() - n
	}
	return shape, start
}

func (k *tokenizeKernel) store(c *op.Chunk, it *op.Item, ids []uint32) {
	shape, start := k.padded(len(ids))
	tokens := c.Output(it, k.output, k.dtype, record.Tokens, shape)
	switch k.dtype.Size() {
	case 2:
		place(record.Elements[uint16](tokens), start, ids, k.layout.PadID)
	case 4:
		place(record.Elements[uint32](tokens), start, ids, k.layout.PadID)
	default:
		place(record.Elements[int64](tokens), start, ids, k.layout.PadID)
	}
	if it.Set(k.output, tokens); k.mask != "" {
		mask := c.Output(it, k.mask, record.Int64, record.NoRole, shape)
		clear(mask.Data)
		fill(record.Elements[int64](mask)[start:][:len(ids)], 1)
		it.Set(k.mask, mask)
	}
}

// place writes ids at out[start], and pad everywhere else.
func place[T uint16 | uint32 | int64](out []T, start int, ids []uint32, pad uint32) {
	fill(out[:start], T(pad))
	fill(out[start+len(ids):], T(pad))
	out = out[start:][:len(ids)]
	for i, id := range ids {
		out[i] = T(id)
	}
}

func fill[T any](out []T, x T) {
	for i := range out {
		out[i] = x
	}
}
