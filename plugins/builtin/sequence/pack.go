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
		Doc: "Joins token sequences into rows of one length, and drops the other fields. `segment_ids` numbers a row's " +
			"sequences from 1 and is 0 on padding; `positions` counts from 0 in each. A row has the key of its first sequence.",
		Params: []op.Param{
			{Name: "length", Type: op.Int, Required: true, Min: new(1.0), Max: new(float64(1 << 24)), Doc: "Tokens in a row."},
			{Name: "split", Type: op.Bool, Default: true, Doc: "Cut a sequence to fill a row. With false, only one that is longer than a row is cut."},
			{Name: "pad_value", Type: op.Int, Default: 0, Doc: "The token that fills a row which is short."},
			{Name: "drop_last", Type: op.Bool, Default: false, Doc: "Drop an epoch's last row if it is short."},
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
		step.NewStream = func() op.Streamer {
			return &packer{
				field: field, length: n, split: cfg.Params.Bool("split"), dropLast: cfg.Params.Bool("drop_last"),
				padValue: int64(cfg.Params.Int("pad_value")), salt: op.Salt(cfg.ID),
			}
		}
		return step, nil
	}}
}

type packer struct {
	field           string
	length          int
	split, dropLast bool
	padValue        int64
	salt            uint64

	parts []record.Sample // of the row in the making, each with only the tokens
	used  int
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
	case v.DType < record.Uint8 || v.DType > record.Int64:
		return *v, fmt.Errorf("field %q is %s, but tokens are integers", p.field, v.DType)
	case !holds(v.DType, p.padValue):
		return *v, op.Fatal(fmt.Errorf("field %q is %s, which cannot hold the pad_value %d; cast it to a wider type first", p.field, v.DType, p.padValue))
	case len(p.parts) > 0 && v.DType != p.parts[0].Fields[0].Value.DType:
		return *v, fmt.Errorf("field %q is %s, but %s in %s; cast it first", p.field, v.DType, p.parts[0].Fields[0].Value.DType, p.parts[0].Key)
	}
	return *v, nil
}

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
	if err != nil {
		return err
	}
	left := tokens.Shape.Len()
	if !p.split && p.used > 0 && left > p.length-p.used {
		emit(p.row())
	}
	for rest := tokens.Data; left > 0; s.Seed = op.Derive(s.Seed, p.salt) {
		n := min(left, p.length-p.used)
		tokens.Shape, tokens.Data, rest = record.Dims(n), rest[:n*tokens.DType.Size()], rest[n*tokens.DType.Size():]
		p.parts = append(p.parts, record.Sample{Key: s.Key, Seed: s.Seed, Fields: []record.Field{{Name: p.field, Value: tokens}}})
		if p.used, left = p.used+n, left-n; p.used == p.length {
			emit(p.row())
		}
	}
	return nil
}

// row joins the parts, and starts the next row.
func (p *packer) row() record.Sample {
	first := p.parts[0]
	tokens, size := first.Fields[0].Value, first.Fields[0].Value.DType.Size()
	tokens = record.Value{Kind: record.Tensor, DType: tokens.DType, Role: record.Tokens, Shape: record.Dims(p.length), Data: record.NewAligned(p.length * size)}
	segments, positions := make([]int64, p.length), make([]int64, p.length)
	at := 0
	for segment, part := range p.parts {
		v := &part.Fields[0].Value
		copy(tokens.Data[at*size:], v.Data)
		for position := range v.Shape.Len() {
			segments[at], positions[at] = int64(segment+1), int64(position)
			at++
		}
	}
	var padding [8]byte
	binary.LittleEndian.PutUint64(padding[:], uint64(p.padValue))
	for ; at < p.length; at++ {
		copy(tokens.Data[at*size:], padding[:size])
	}
	p.parts, p.used = p.parts[:0], 0
	return record.Sample{Key: first.Key, Seed: first.Seed, Fields: []record.Field{
		{Name: p.field, Value: tokens},
		{Name: segmentsField, Value: record.NewTensor(segments, p.length)},
		{Name: positionsField, Value: record.NewTensor(positions, p.length)},
	}}
}

func (p *packer) Flush(emit func(record.Sample)) error {
	if p.used > 0 {
		if row := p.row(); !p.dropLast {
			emit(row)
		}
	}
	return nil
}

func (p *packer) Save() []record.Sample { return slices.Clone(p.parts) }

func (p *packer) Restore(state []record.Sample) error {
	p.parts, p.used = nil, 0
	for _, part := range state {
		tokens, err := p.tokensOf(part)
		if err != nil {
			return err
		}
		if p.used += tokens.Shape.Len(); p.used >= p.length || len(part.Fields) != 1 {
			return fmt.Errorf("its state is not that of a row of %d", p.length)
		}
		p.parts = append(p.parts, part)
	}
	return nil
}
