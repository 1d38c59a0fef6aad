package collate

import (
	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// JoinTable makes the fields that a Builder would make of a table's rows, but for the keys and the mask. They may
// still lie in the table's memory. It reports false if the rows do not fit together.
func JoinTable(spec plan.Batch, t *op.Table, buffers *Buffers, pool *memory.Pool) (batch record.Sample, ok bool) {
	others := map[string]*record.Column{}
	for name, c := range t.Columns {
		join, ragged := spec.Join(name, record.Type{Kind: c.Kind, DType: c.DType})
		v := record.Value{Kind: record.Tensor, DType: c.DType, Data: c.Data}
		switch {
		case c.Kind == record.Tensor && c.Spans != nil && join.Jagged:
			lengths := record.Elements[int32](record.Value{Data: buffers.Alloc(4 * t.Rows)})
			size := uint32(c.DType.Size())
			for i, span := range c.Spans {
				lengths[i] = int32(span.Size / size)
			}
			v.Shape = record.Dims(len(c.Data) / c.DType.Size())
			batch.Set(name, v)
			batch.Set(join.Lengths, record.NewTensor(lengths, t.Rows))
		case c.Kind == record.Tensor && c.Spans == nil && c.Nulls == nil && !ragged:
			v.Shape = record.Dims(append([]int{t.Rows}, c.Shape.Slice()...)...)
			batch.Set(name, v)
		case c.Kind == record.Tensor && c.Spans != nil && c.Nulls == nil && ragged && !join.List && padColumn(name, &c, join, buffers, &batch):
		default:
			others[name] = &c
		}
	}
	if len(others) == 0 {
		return batch, true
	}
	joined, err := joinByRows(NewBuilder(spec, t.Rows, buffers, pool), others, t.Rows)
	joined.Delete(record.KeyField)
	for _, f := range joined.Fields {
		batch.Set(f.Name, f.Value)
	}
	return batch, err == nil
}

// joinByRows is for columns that become lists, or whose padding may fail.
func joinByRows(b *Builder, columns map[string]*record.Column, rows int) (record.Sample, error) {
	from := make([]int, rows)
	sample := record.Sample{Fields: make([]record.Field, 1)}
	for name, c := range columns {
		for row := range from {
			from[row], sample.Fields[0] = row, record.Field{Name: name, Value: c.Row(row)}
			b.Put(row, &sample)
		}
	}
	return b.Finish(Rows{From: from})
}
