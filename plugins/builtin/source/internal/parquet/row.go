package parquet

import (
	"context"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// What a read needs of each field. A block's Part has one of these for each.
const (
	unwanted byte = iota
	wanted
	companion // it completes a wanted field, but is not wanted itself
)

func (d *dataset) Read(ctx context.Context, c *op.Chunk, want func(string) bool) error {
	needs := make([]byte, len(d.fields))
	for i, name := range d.fields {
		if want(name) {
			needs[i] = wanted
		}
	}
	for field, other := range d.companions {
		if needs[field] == wanted && needs[other] == unwanted {
			needs[other] = companion
		}
	}
	r := rowReader{dataset: d, chunk: c}
	return d.Each(ctx, c, string(needs), func(it *op.Item, b block, id shards.BlockID, row int64) error {
		for i, name := range d.fields {
			if needs[i] != wanted {
				continue
			} else if b[i] == nil {
				it.Set(name, d.partitions[name].value(c, id.File))
				continue
			}
			value, err := r.value(b, i, row-id.First)
			if f := d.joined[i]; err == nil && f.labels != nil {
				value, err = f.labels.renumber(c, id.File, value)
			} else if err == nil && f.mayLink() && hasGap(value) {
				value, err = r.withLinked(ctx, value, b, i, id, row)
			}
			if err != nil {
				return fmt.Errorf("%s row %d, column %q: %w", d.Listing().Key(id.File), row, name, err)
			}
			it.Set(name, value)
		}
		return nil
	})
}

// rowReader makes the values of one chunk.
type rowReader struct {
	*dataset
	chunk *op.Chunk
	cells []column.Cell
}

// value makes field i of a block's row.
func (r *rowReader) value(b block, i int, row int64) (value record.Value, err error) {
	v := b[i]
	t, all := v.Type, r.joined[i]
	r.cells, err = v.appendRow(r.cells[:0], row)
	if err == nil && (t != all.Type || v.Clock != all.Clock) {
		err = convert(r.cells, v.leaf, &all.leaf)
		if t.Depth == all.Depth { // Otherwise it has only nulls and empty lists.
			t = all.Type
		}
	}
	if err != nil {
		return value, err
	}
	if value = t.Build(r.chunk, r.cells); v.Tensor == nil {
		return value, nil
	}
	shape := v.Tensor.Shape
	if v.Tensor.ShapeField != "" {
		if shape, err = r.shape(b[r.companions[i]], row); err != nil {
			return value, err
		}
	}
	return v.Tensor.restore(r.chunk, value, shape, v.Depth-1)
}

// withLinked completes the value of field i with the files that its paths name.
func (r *rowReader) withLinked(ctx context.Context, value record.Value, b block, i int, id shards.BlockID, row int64) (record.Value, error) {
	at, ok := r.companions[i]
	if !ok || b[at] == nil {
		return value, nil
	}
	paths, err := r.value(b, at, row-id.First)
	if err == nil {
		err = r.links.fill(ctx, r.chunk, id.File, &value, paths)
	}
	return value, err
}

func (r *rowReader) shape(v *values, row int64) (shape []int, err error) {
	if v == nil {
		return nil, errArrowSchema
	}
	r.cells, err = v.appendRow(r.cells[:0], row)
	for _, cell := range r.cells {
		if cell.Token == column.Leaf {
			shape = append(shape, int(cell.Bits))
		}
	}
	return shape, err
}
