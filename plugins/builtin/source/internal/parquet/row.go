package parquet

import (
	"context"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
)

func (s *segment) Read(ctx context.Context, c *op.Chunk, rows []op.Row) error {
	if s.isMapped() {
		return s.readMapped(ctx, c, rows)
	}
	return s.readRows(ctx, c, rows)
}

func (s *segment) readRows(ctx context.Context, c *op.Chunk, rows []op.Row) error {
	r := rowReader{segment: s, chunk: c}
	for _, row := range rows {
		it := row.Item
		it.Key = s.table.Key(s.file, s.first+int64(row.N))
		if err := r.fill(ctx, it, row.N); err != nil {
			it.Fail(op.SourceStep, fmt.Errorf("%s row %d, %w", s.table.Listing().Key(s.file), s.first+int64(row.N), err))
		}
	}
	return ctx.Err()
}

// rowReader makes the values of one chunk.
type rowReader struct {
	*segment
	chunk *op.Chunk
	cells []column.Cell
}

func (r *rowReader) fill(ctx context.Context, it *op.Item, row int) error {
	if r.misfit != nil {
		return r.misfit
	}
	fresh := len(it.Fields) == 0
	set := func(name string, value record.Value) {
		if fresh { // Set would search the fields for each.
			it.Fields = append(it.Fields, record.Field{Name: name, Value: value})
		} else {
			it.Set(name, value)
		}
	}
	for i, name := range r.table.fields {
		if r.needs[i] != wanted || r.table.joined[i].nested {
			continue
		}
		value, err := r.item(ctx, i, 0, row)
		if err != nil {
			return fmt.Errorf("column %q: %w", name, err)
		}
		set(name, value)
	}
	for _, n := range r.table.nested {
		value, wants, err := r.nestedValue(ctx, n, row)
		if err != nil {
			return err
		} else if wants {
			set(n.name, value)
		}
	}
	return nil
}

// item makes field i of what lies at a place inside depth lists. At depth 0 that is a row.
func (r *rowReader) item(ctx context.Context, i, depth, at int) (record.Value, error) {
	value, err := r.value(i, depth, at)
	if f := r.table.joined[i]; err == nil && f.labels != nil {
		return f.labels.renumber(r.chunk, r.file, value)
	} else if err == nil && f.mayLink() && hasGap(value) {
		return r.withLinked(ctx, value, i, depth, at)
	}
	return value, err
}

// value is item, but as the file stores it.
func (r *rowReader) value(i, depth, at int) (value record.Value, err error) {
	v := r.columns[i]
	if depth > v.Depth { // The file lacks this companion.
		return value, nil
	}
	inner := v.Type
	inner.Depth -= depth
	if numbers, ok := v.numbers(depth, at); ok {
		value = r.chunk.Tensor(v.DType, record.NoRole, numbers.Shape)
		copy(value.Data, numbers.Data)
	} else if r.cells, err = v.appendItem(r.cells[:0], depth, at); err == nil {
		value = inner.Build(r.chunk, r.cells)
	}
	if err != nil || v.Tensor == nil {
		return value, err
	}
	shape := v.Tensor.Shape
	if v.Tensor.ShapeField != "" {
		if shape, err = r.shape(r.columns[r.table.companions[i]], at); err != nil {
			return value, err
		}
	}
	return v.Tensor.restore(r.chunk, value, shape, inner.Depth-1)
}

// numbers returns a view of an item that is a number or a flat list of them, which saves making cells.
func (v *values) numbers(depth, row int) (_ record.Value, ok bool) {
	switch {
	case v.Kind != record.Tensor || v.faults != nil:
	case v.Depth == depth && !v.isNull(row):
		return record.Value{Data: v.fixed[row*v.DType.Size():]}, true
	case depth == 0 && v.rowSpans != nil && (v.lists[0].nulls == nil || !v.lists[0].nulls[row]):
		span := v.rowSpans[row]
		return record.Value{Shape: record.Dims(int(span.Size) / v.DType.Size()), Data: v.fixed[span.Start:]}, true
	}
	return record.Value{}, false
}

// withLinked completes the value of field i with the files that its paths name.
func (r *rowReader) withLinked(ctx context.Context, value record.Value, i, depth, at int) (record.Value, error) {
	companion, ok := r.table.companions[i]
	if !ok {
		return value, nil
	}
	paths, err := r.value(companion, depth, at)
	if err == nil {
		err = r.table.links.fill(ctx, r.chunk, r.file, &value, paths)
	}
	return value, err
}

func (r *rowReader) shape(v *values, row int) (shape []int, err error) {
	if v == nil {
		return nil, errArrowSchema
	}
	r.cells, err = v.appendItem(r.cells[:0], 0, row)
	for _, cell := range r.cells {
		if cell.Token == column.Leaf {
			shape = append(shape, int(cell.Bits))
		}
	}
	return shape, err
}
