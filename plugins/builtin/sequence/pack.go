package sequence

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

const segmentsField, positionsField = "segment_ids", "positions"

var tokenList = record.Type{Kind: record.Tensor, Shape: []int{record.AnyDim}}

func pack() op.Operator {
	row := record.TensorType(record.Int64, record.NoRole, record.AnyDim)
	spec := op.Spec{
		Name: "pack", Kind: op.Stream, Traits: op.Traits{Deterministic: true},
		Doc: "Joins token sequences into rows of one length. Fields with a number for each token, such as `labels`, are packed " +
			"with them. A list that `each` works on, such as `images`, gets the items of the row's sequences in order. Other fields are dropped. " +
			"`segment_ids` numbers a row's sequences from 1 and is 0 on padding; `positions` counts from 0 in each. A row has the key of its first sequence.",
		Params: []op.Param{
			{Name: "length", Type: op.Int, Required: true, Min: new(1.0), Max: new(float64(1 << 24)), Doc: "Tokens in a row."},
			{Name: "split", Type: op.Bool, Default: true, Doc: "Cut a sequence to fill a row. With false, only one that is longer than a row is cut."},
			{Name: "pad_value", Type: op.Int, Default: 0, Doc: "The token that fills a row which is short."},
			{Name: "drop_last", Type: op.Bool, Default: false, Doc: "Drop an epoch's last row if it is short."},
			{Name: "fields", Type: op.Strings, Doc: "The fields to pack with the tokens. By default, all that are as long as the tokens, and the lists of `each`."},
			{
				Name: "fit", Type: op.String, Default: "next", Choices: []string{"next", "best"},
				Doc: "With best, a row gets the waiting sequences that fill it best, and none is cut. One that is longer than a row fails.",
			},
			{Name: "window", Type: op.Int, Default: 64, Min: new(1.0), Max: new(4096.0), Doc: "With the best fit, how many rows of tokens wait."},
		},
		Reads:  []op.Port{{Field: "tokens", Type: tokenList}},
		Writes: []op.Port{{Field: "tokens", Type: tokenList}, {Field: segmentsField, Type: row}, {Field: positionsField, Type: row}},
	}
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := op.NewStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		field, n := step.Reads[0], cfg.Params.Int("length")
		counts := record.TensorType(record.Int64, record.NoRole, n)
		step.Out = record.Schema{}.With(field, record.TensorType(cfg.In.Fields[field].DType, record.Tokens, n)).
			With(segmentsField, counts).With(positionsField, counts)
		fields := tokenFields{tokens: field}
		if cfg.Params.Has("fields") {
			fields.listed = append([]string{}, cfg.Params.Strings("fields")...)
		}
		best, window := cfg.Params.String("fit") == "best", 1
		lists := newListFields(cfg, fields, best)
		if err := fields.without(lists.always).declare(step, cfg.In, n); err != nil {
			return nil, err
		}
		lists.declare(step, cfg.In)
		if best {
			window = cfg.Params.Int("window")
		}
		step.NewStream = func() op.Streamer {
			return &packer{
				best: best, capacity: window * n, in: cfg.In, nested: fields.mayCarryMembers(cfg.In),
				field: field, fields: fields, lists: lists, length: n, split: cfg.Params.Bool("split"), dropLast: cfg.Params.Bool("drop_last"),
				padValue: int64(cfg.Params.Int("pad_value")), salt: op.Salt(cfg.ID), alone: cfg.Lanes <= 1,
			}
		}
		return step, nil
	}}
}

type packer struct {
	field           string
	fields          tokenFields
	lists           listFields
	in              record.Schema
	nested          bool // members of objects may be carried too
	length          int
	capacity        int // a row is made once this many tokens wait
	best            bool
	split, dropLast bool
	padValue        int64
	salt            uint64
	alone           bool // no other lane makes rows
	resumed         bool

	// The first sample chooses the carried fields, and the first row settles them, so that all rows have the same.
	carried         []record.Field
	carriedLists    []string
	chosen, settled bool

	parts []record.Sample // that wait for a row, oldest first. The tokens are each one's first field.
	used  int             // their tokens
}

func (p *packer) tokensOf(s record.Sample) (record.Value, error) {
	item := op.Item{Sample: s}
	v, err := item.Need(p.field)
	switch {
	case err != nil:
		return record.Value{}, err
	case v.Kind != record.Tensor || v.Shape.Rank() != 1:
		return *v, op.Mismatch(p.field, v.Type(), tokenList)
	case v.Shape.Len() == 0:
		return *v, nil
	case p.best && v.Shape.Len() > p.length:
		return *v, fmt.Errorf("its %d tokens do not fit a row of %d, and the best fit cuts none. Raise the length, truncate with "+
			"the `max_length` of text.tokenize or text.chat, or drop such samples with a `filter` that has a `max_length`", v.Shape.Len(), p.length)
	case !isInteger(v.DType):
		return *v, fmt.Errorf("field %q is %s, but tokens are integers", p.field, v.DType)
	case !holds(v.DType, p.padValue):
		return *v, op.Fatal(fmt.Errorf("field %q is %s, which cannot hold the pad_value %d; cast it to a wider type first", p.field, v.DType, p.padValue))
	case len(p.parts) > 0 && v.DType != p.parts[0].Fields[0].Value.DType:
		return *v, fmt.Errorf("field %q is %s, but %s in %s; cast it first", p.field, v.DType, p.parts[0].Fields[0].Value.DType, p.parts[0].Key)
	}
	return *v, nil
}

func isInteger(dtype record.DType) bool { return dtype >= record.Uint8 && dtype <= record.Int64 }

// holds reports whether n is in the range of an integer type.
func holds(dtype record.DType, n int64) bool {
	bits := 8 * dtype.Size()
	if dtype == record.Int8 || dtype == record.Int16 || dtype == record.Int32 || dtype == record.Int64 {
		return n>>(bits-1) == 0 || n>>(bits-1) == -1
	}
	return n>>bits == 0
}

func (p *packer) Push(s record.Sample, emit func(record.Sample)) error {
	tokens, err := p.tokensOf(s)
	length := tokens.Shape.Len()
	if err != nil || length == 0 {
		return err
	}
	if p.nested {
		s = withMembers(s, p.in)
	}
	own, s := p.lists.divide(s)
	filled := slices.IndexFunc(own, func(list record.Field) bool { return len(list.Value.Items) > 0 })
	if filled >= 0 && length > p.length {
		return fmt.Errorf("its %d tokens do not fit a row of %d, and a cut would part some of them from its %q. "+
			"Raise the length, or drop such samples with a `filter` that has a `max_length`", length, p.length, own[filled].Name)
	}
	if err := p.carry(&s, own, length); err != nil {
		return err
	}
	if !p.best && (!p.split || filled >= 0) && p.used > 0 && length > p.length-p.used {
		emit(p.row())
	}
	for at := 0; at < length; s.Seed = op.Derive(s.Seed, p.salt) {
		n := length - at
		if !p.best {
			n = min(n, p.length-p.used)
		}
		fields := make([]record.Field, 1, 1+len(p.carried)+len(own))
		fields[0] = record.Field{Name: p.field, Value: rows(tokens, at, n)}
		for _, c := range p.carried {
			fields = append(fields, record.Field{Name: c.Name, Value: rows(*s.Get(c.Name), at, n)})
		}
		p.parts = append(p.parts, record.Sample{Key: s.Key, Seed: s.Seed, Fields: append(fields, own...)})
		p.used += n
		at += n
		for p.used >= p.capacity {
			emit(p.row())
		}
	}
	return nil
}

// carry checks a sample of n tokens against the carried fields. One that fails changes nothing.
func (p *packer) carry(s *record.Sample, own []record.Field, n int) (err error) {
	carried, lists := p.carried, p.carriedLists
	if !p.chosen {
		for _, list := range own {
			lists = append(lists, list.Name)
		}
		if carried, err = p.fields.without(slices.Concat(lists, p.lists.always)).choose(s, n); err != nil {
			return err
		}
	}
	if err := checkLists(lists, own, s); err != nil {
		return err
	}
	if carried, err = p.fields.without(lists).check(carried, p.settled, s, n); err != nil {
		return err
	}
	p.carried, p.carriedLists, p.chosen = carried, lists, true
	return nil
}

func tokensIn(part *record.Sample) int { return part.Fields[0].Value.Shape.Dim(0) }

// take removes the parts of the next row from those that wait. They are good until the next Push.
func (p *packer) take() (parts []record.Sample) {
	if !p.best {
		parts, p.parts, p.used = p.parts, p.parts[:0], 0
		return parts
	}
	lengths := make([]int, len(p.parts))
	for i := range p.parts {
		lengths[i] = tokensIn(&p.parts[i])
	}
	kept := 0
	for i, chosen := range bestFit(lengths, p.length) {
		if chosen {
			parts = append(parts, p.parts[i])
			p.used -= lengths[i]
		} else {
			p.parts[kept] = p.parts[i]
			kept++
		}
	}
	p.parts = slices.Delete(p.parts, kept, len(p.parts))
	return parts
}

// row joins the parts of the next row.
func (p *packer) row() record.Sample {
	parts := p.take()
	first := parts[0]
	tokens := p.join(parts, first.Fields[0], p.padValue)
	tokens.Role = record.Tokens
	segments, positions := make([]int64, p.length), make([]int64, p.length)
	at := 0
	for segment := range parts {
		for position := range tokensIn(&parts[segment]) {
			segments[at], positions[at] = int64(segment+1), int64(position)
			at++
		}
	}
	row := record.Sample{Key: first.Key, Seed: first.Seed, Fields: []record.Field{
		{Name: p.field, Value: tokens},
		{Name: segmentsField, Value: record.NewTensor(segments, p.length)},
		{Name: positionsField, Value: record.NewTensor(positions, p.length)},
	}}
	for _, c := range p.carried {
		row.Set(c.Name, p.join(parts, c, fillerOf(c)))
	}
	for _, name := range p.carriedLists {
		row.Set(name, joinItems(parts, name))
	}
	p.settled = true
	return row
}

// join puts one field of all parts in a row, and filler where they have none.
func (p *packer) join(parts []record.Sample, like record.Field, filler int64) record.Value {
	v := record.Value{Kind: record.Tensor, DType: like.Value.DType, Role: like.Value.Role, Shape: withLength(like.Value.Shape, p.length)}
	v.Data = record.NewAligned(v.Shape.Len() * v.DType.Size())
	rest, size := v.Data, len(v.Data)/p.length
	for i := range parts {
		n := size * tokensIn(&parts[i])
		if own := parts[i].Get(like.Name); own != nil {
			copy(rest[:n], own.Data)
		} else {
			fill(rest[:n], v.DType, filler)
		}
		rest = rest[n:]
	}
	fill(rest, v.DType, filler)
	return v
}

func fill(data []byte, dtype record.DType, n int64) {
	var element [8]byte
	binary.LittleEndian.PutUint64(element[:], uint64(n))
	for at, size := 0, dtype.Size(); at < len(data); at += size {
		copy(data[at:], element[:size])
	}
}

func (p *packer) Flush(emit func(record.Sample)) error {
	if p.used > 0 && p.used < p.length && p.dropLast && p.alone && !p.settled && !p.resumed {
		return fmt.Errorf("drop_last would leave the epoch empty, since its %d tokens do not fill one row of %d. "+
			"Remove drop_last, or lower the length", p.used, p.length)
	}
	for p.used > 0 {
		lastAndShort := p.used < p.length
		if row := p.row(); !p.dropLast || !lastAndShort {
			emit(row)
		}
	}
	p.carried, p.carriedLists, p.chosen, p.settled = nil, nil, false, false
	return nil
}

// Save gives the parts, and then the carried fields as a sample with no tokens, whose seed is 1 if they are settled.
func (p *packer) Save() []record.Sample {
	state := slices.Clone(p.parts)
	if !p.chosen {
		return state
	}
	choice := record.Sample{Fields: slices.Clone(p.carried)}
	for _, name := range p.carriedLists {
		choice.Set(name, record.NewList(nil))
	}
	if p.settled {
		choice.Seed = 1
	}
	return append(state, choice)
}

func (p *packer) Restore(state []record.Sample) error {
	damaged := fmt.Errorf("its state is not that of a row of %d", p.length)
	p.parts, p.used, p.carried, p.carriedLists, p.chosen, p.settled = nil, 0, nil, nil, false, false
	p.resumed = true
	for _, part := range state {
		if part.Get(p.field) == nil {
			p.restoreChoice(part)
			continue
		}
		tokens, err := p.tokensOf(part)
		if err != nil {
			return err
		}
		p.used += tokens.Shape.Len()
		if p.used >= p.capacity || tokens.Shape.Len() == 0 || part.Fields[0].Name != p.field {
			return damaged
		}
		p.parts = append(p.parts, part)
	}
	if slices.ContainsFunc(p.carried, func(c record.Field) bool { return !isNumberList(&c.Value) }) {
		return damaged
	}
	return nil
}

func (p *packer) restoreChoice(choice record.Sample) {
	p.chosen, p.settled = true, choice.Seed == 1
	for _, field := range choice.Fields {
		if field.Value.Kind == record.List {
			p.carriedLists = append(p.carriedLists, field.Name)
		} else {
			p.carried = append(p.carried, field)
		}
	}
}
