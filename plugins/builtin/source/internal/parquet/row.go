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
	shapeOnly // it shapes a wanted field, but is not wanted itself
)

func (d *dataset) Read(ctx context.Context, c *op.Chunk, want func(string) bool) error {
	needs := make([]byte, len(d.fields))
	for i, name := range d.fields {
		if want(name) {
			needs[i] = wanted
		}
	}
	for data, shape := range d.shapes {
		if needs[data] == wanted && needs[shape] == unwanted {
			needs[shape] = shapeOnly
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
	t := v.Type
	if r.cells, err = v.appendRow(r.cells[:0], row); err == nil && !v.Untyped && t != r.types[i] {
		t, err = r.types[i], widen(r.cells, t.DType, r.types[i].DType)
	}
	if err != nil {
		return value, err
	}
	if value = t.Build(r.chunk, r.cells); v.Tensor == nil {
		return value, nil
	}
	shape := v.Tensor.Shape
	if v.Tensor.ShapeField != "" {
		if shape, err = r.shape(b[r.shapes[i]], row); err != nil {
			return value, err
		}
	}
	return v.Tensor.restore(r.chunk, value, shape, v.Depth-1)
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
