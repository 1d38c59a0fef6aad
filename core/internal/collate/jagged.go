package collate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// jagged joins lists end to end. A null counts as an empty list, and one number as a list of one.
func (b *Builder) jagged(c *column, from []int, join plan.Join, batch *record.Sample) error {
	declared, _ := b.spec.In.Lookup(c.name)
	declared = declared.NotNull()
	out := record.Value{Kind: record.Tensor, DType: cmp.Or(declared.DType, record.Int64)}
	element := slices.Clone(declared.Shape[min(len(declared.Shape), 1):])
	for i := range element {
		element[i] = max(element[i], 0)
	}
	lengths := record.Elements[int32](record.Value{Data: b.buffers.Alloc(4 * len(from))})
	first, total, size := -1, 0, 0
	for i, row := range from {
		v := stacked(&c.values[row])
		length, ok := jaggedLength(v)
		if !ok {
			return &Error{b.keys[row], fmt.Errorf("field %q is %s, and jagged joins lists of numbers; "+
				"give the arrays in a list one shape, fill nulls in them with `fill_null`, make ids of text with `hash_bucket`, or use `list`", c.name, v.Type())}
		}
		lengths[i], total, size = int32(length), total+length, size+c.values[row].Size()
		switch {
		case length == 0:
		case first < 0:
			first, out.DType, out.Role, element = row, v.DType, v.Role, elementShape(v)
		case v.DType != out.DType || (v.Shape.Rank() > 1 || len(element) > 0) && !slices.Equal(elementShape(v), element):
			return &Error{b.keys[row], fmt.Errorf("field %q is %s here, but %s in %s; only the first dimension of a jagged field may vary, "+
				"so `cast` it, or use `list`", c.name, v.Type(), stacked(&c.values[first]).Type(), b.keys[first])}
		}
	}
	out.Shape, out.Data = record.Dims(append([]int{total}, element...)...), b.buffers.Alloc(size)
	rest := out.Data
	for _, row := range from {
		rest = rest[copy(rest, c.values[row].Data):]
		for _, item := range c.values[row].Items {
			rest = rest[copy(rest, item.Data):]
		}
	}
	batch.Set(c.name, out)
	batch.Set(join.Lengths, record.NewTensor(lengths, len(lengths)))
	return nil
}

// stacked returns v, or for a list of like tensors the type and the shape of their stack.
func stacked(v *record.Value) *record.Value {
	if v.Kind != record.List || len(v.Items) == 0 {
		return v
	}
	first := &v.Items[0]
	differs := func(item record.Value) bool {
		return item.Kind != record.Tensor || item.DType != first.DType || item.Shape != first.Shape
	}
	if first.Shape.Rank() == record.MaxRank || slices.ContainsFunc(v.Items, differs) {
		return v
	}
	shape := record.Dims(append([]int{len(v.Items)}, first.Shape.Slice()...)...)
	return &record.Value{Kind: record.Tensor, DType: first.DType, Role: first.Role, Shape: shape}
}

func jaggedLength(v *record.Value) (length int, ok bool) {
	switch {
	case v.Kind != record.Tensor:
		return 0, v.Kind == record.Null || v.Kind == record.List && len(v.Items) == 0
	case v.Shape.Rank() == 0:
		return 1, true
	}
	return v.Shape.Dim(0), true
}

func elementShape(v *record.Value) []int { return v.Shape.Slice()[min(v.Shape.Rank(), 1):] }
