package text

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/matrix"
)

const embeddingsField = "embeddings"

var embedSpec = op.Spec{
	Name: "text.embed", Kind: op.Map, Traits: op.Traits{Deterministic: true, Cost: 50},
	Doc: "Looks up each token's row in a table, which adds a last dimension. It works before or after `batch`.",
	Params: []op.Param{
		{
			Name: "path", Type: op.Path, Required: true, Asset: true, InFolder: tableName,
			Doc: "A `.npy` or safetensors file, or a folder that has `model.safetensors`.",
		},
		{Name: "tensor", Type: op.String, Doc: "The table's name, in a safetensors file that has several."},
		{Name: "output", Type: op.String, Default: embeddingsField, Doc: "The field for the rows."},
	},
	Reads:  []op.Port{{Field: tokensField, Type: record.Type{Kind: record.Tensor}}},
	Writes: []op.Port{{Field: embeddingsField, Type: record.Type{Kind: record.Tensor}}},
}

// table is a matrix in a mapped file, which stays mapped while the table is reachable.
type table struct {
	*matrix.Matrix
	digest string
}

func loadTable(mapped []byte, name string) (*table, error) {
	m, err := matrix.Find(mapped, name)
	if err != nil {
		unmap(mapped)
		return nil, err
	}
	t := &table{Matrix: m}
	runtime.AddCleanup(t, unmap, mapped)
	t.digest = fmt.Sprintf("%s %dx%d %016x", m.DType, m.Rows, m.Width, xxhash.Sum64(m.Data))
	return t, nil
}

func embed() op.Operator {
	tables := &files[*table]{usualName: tableName, load: loadTable}
	return op.Operator{Spec: embedSpec, Bind: func(cfg op.Config) (*op.Step, error) {
		spec := embedSpec
		spec.Writes = nil // A parameter names it.
		step, err := op.NewStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		input, output := step.Reads[0], cfg.Params.String("output")
		ids, _ := cfg.In.Lookup(input)
		if err := cmp.Or(checkOutput(output), checkIDs(input, ids.DType, len(ids.Shape))); err != nil {
			return nil, err
		}
		t, err := tables.get(cfg, cfg.Params.String("tensor"))
		if err != nil {
			return nil, err
		}
		rows := record.Type{Kind: record.Tensor, DType: t.DType}
		if ids.Shape != nil {
			rows.Shape = append(slices.Clone(ids.Shape), t.Width)
		}
		step.Writes, step.Out, step.Assets = []string{output}, step.Out.With(output, rows), t.digest
		step.Kernel = op.Each(cfg.ID, func(c *op.Chunk, it *op.Item) error { return t.embed(c, it, input, output) })
		return step, nil
	}}
}

// checkIDs takes a dtype of 0 for one that is not known yet.
func checkIDs(field string, dtype record.DType, rank int) error {
	if dtype == record.Bool || dtype >= record.Float16 {
		return fmt.Errorf("field %q is %s, but tokens are integers", field, dtype)
	}
	if rank >= record.MaxRank-1 {
		return fmt.Errorf("field %q has %d dimensions, which leaves no room for more", field, rank)
	}
	return nil
}

func (t *table) embed(c *op.Chunk, it *op.Item, input, output string) error {
	const largest = 4 << 30
	defer runtime.KeepAlive(t)
	ids, err := it.Need(input)
	if err != nil {
		return err
	}
	if ids.Kind != record.Tensor {
		return fmt.Errorf("field %q is %s, but the step needs a tensor of ids", input, ids.Kind)
	}
	if err := checkIDs(input, ids.DType, ids.Shape.Rank()); err != nil {
		return err
	}
	if ids.Shape.Len() > largest/(t.Width*t.DType.Size()) {
		return fmt.Errorf("the rows of %d tokens are past the limit of %d GiB; set a `max_length`", ids.Shape.Len(), largest>>30)
	}
	if err := c.Reserve(int64(ids.Shape.Len() * t.Width * t.DType.Size())); err != nil {
		return err
	}
	rows := c.Output(it, output, t.DType, record.NoRole, record.Dims(append(ids.Shape.Slice(), t.Width)...))
	if err := readMapped(func() error { return t.Gather(rows.Data, *ids) }); err != nil {
		return err
	}
	it.Set(output, rows)
	return nil
}
