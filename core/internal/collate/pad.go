package collate

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// pad joins tensors of one rank by growing each, at its ends, to the largest shape.
func (b *Builder) pad(c *column, from []int, join plan.Join, batch *record.Sample) error {
	out := c.values[from[0]]
	filler, ok := element(out.DType, join.PadValue)
	if !ok {
		return &Error{b.keys[from[0]], fmt.Errorf("field %q is %s, which cannot hold the pad_value %v", c.name, out.DType, join.PadValue)}
	}
	dims := out.Shape.Slice()
	first, last := lengthAxes(out.Role, len(dims))
	lengths := make([]int64, len(from))
	for i, row := range from {
		shape := c.values[row].Shape
		for axis := range dims {
			dims[axis] = max(dims[axis], shape.Dim(axis))
		}
		if len(dims) > 0 {
			lengths[i] = int64(shape.Dim(first))
		}
	}
	for axis := first; axis <= last; axis++ {
		dims[axis] = roundUp(dims[axis], join.MultipleOf)
	}
	size := record.Dims(dims...).Len() * len(filler)
	if !b.mayAllocate(len(from), size) {
		largest := slices.MaxFunc(from, func(x, y int) int { return len(c.values[x].Data) - len(c.values[y].Data) })
		return &Error{b.keys[largest], fmt.Errorf("with field %q padded to %v, %w", c.name, dims, b.refusal.Load().Err)}
	}
	out.Shape = record.Dims(append([]int{len(from)}, dims...)...)
	out.Data = b.buffers.Alloc(size * len(from))
	const paddingElements = 1024
	padding := bytes.Repeat(filler, min(size/len(filler), paddingElements))
	for i, row := range from {
		v := &c.values[row]
		copyCorner(out.Data[i*size:(i+1)*size], dims, v.Data, v.Shape.Slice(), padding)
	}
	batch.Set(c.name, out)
	if join.Lengths != "" {
		batch.Set(join.Lengths, record.NewTensor(lengths, len(lengths)))
	}
	return nil
}

// padColumn does what pad does to a column of lists. It reports false where pad must judge.
func padColumn(name string, c *record.Column, join plan.Join, buffers *Buffers, batch *record.Sample) bool {
	const mostBytes = 16 << 20
	filler, ok := element(c.DType, join.PadValue)
	lengths := make([]int64, len(c.Spans))
	longest := 0
	for i, span := range c.Spans {
		lengths[i] = int64(int(span.Size) / c.DType.Size())
		longest = max(longest, int(lengths[i]))
	}
	longest = roundUp(longest, join.MultipleOf)
	size := longest * c.DType.Size()
	if !ok || size == 0 || size*len(c.Spans) > mostBytes {
		return false
	}
	data, padding := buffers.Alloc(size*len(c.Spans)), bytes.Repeat(filler, longest)
	for i, span := range c.Spans {
		row := data[i*size:][:size]
		copy(row[copy(row, c.Data[span.Start:][:span.Size]):], padding)
	}
	batch.Set(name, record.Value{Kind: record.Tensor, DType: c.DType, Shape: record.Dims(len(c.Spans), longest), Data: data})
	if join.Lengths != "" {
		batch.Set(join.Lengths, record.NewTensor(lengths, len(lengths)))
	}
	return true
}

// lengthAxes is the range of dimensions that measure time or space, as opposed to channels.
func lengthAxes(role record.Role, rank int) (first, last int) {
	const clipRank = 4
	if rank == clipRank && (role == record.Image || role == record.Planar) {
		return 0, 0
	}
	switch role {
	case record.Image:
		return 0, min(1, rank-1)
	case record.Planar, record.Mask:
		return max(rank-2, 0), rank - 1
	case record.Audio:
		return max(rank-1, 0), rank - 1
	default:
		return 0, min(0, rank-1)
	}
}

// copyCorner writes src to the first corner of dst, and repeats padding in the rest.
func copyCorner(dst []byte, dstDims []int, src []byte, srcDims []int, padding []byte) {
	var done int
	if len(srcDims) <= 1 || len(src) == 0 || slices.Equal(dstDims[1:], srcDims[1:]) {
		done = copy(dst, src)
	} else {
		dstStep, srcStep := len(dst)/dstDims[0], len(src)/srcDims[0]
		for i := range srcDims[0] {
			copyCorner(dst[i*dstStep:(i+1)*dstStep], dstDims[1:], src[i*srcStep:(i+1)*srcStep], srcDims[1:], padding)
		}
		done = srcDims[0] * dstStep
	}
	for done < len(dst) {
		done += copy(dst[done:], padding)
	}
}

// element encodes x as one element of a type, if the type can hold it.
func element(dtype record.DType, x float64) ([]byte, bool) {
	low, high := 0.0, math.Ldexp(1, 8*dtype.Size())
	switch dtype {
	case record.Float64:
		return record.NewScalar(x).Data, true
	case record.Float32:
		return record.NewScalar(float32(x)).Data, true
	case record.Float16:
		bits := record.ToFloat16(x)
		return record.NewScalar(bits).Data, !math.IsInf(record.FromFloat16(bits), 0)
	case record.BFloat16:
		return record.NewScalar(record.ToBFloat16(float32(x))).Data, true
	case record.Bool:
		high = 2
	case record.Int8, record.Int16, record.Int32, record.Int64:
		low, high = -high/2, high/2
	default:
	}
	return record.NewScalar(int64(x)).Data[:dtype.Size()], x == math.Trunc(x) && x >= low && x < high
}

// typeEmpties gives each empty list the type of the batch's other rows. It has no element to show its own.
func (c *column) typeEmpties(from []int) {
	isEmpty := func(v *record.Value) bool {
		return (v.Kind == record.List && len(v.Items) == 0) || (v.Shape.Rank() == 1 && v.Shape.Len() == 0)
	}
	like := record.Value{Kind: record.Tensor, DType: record.Int64, Shape: record.Dims(0)}
	for _, row := range slices.Backward(from) {
		if v := &c.values[row]; v.Shape.Rank() > 0 && (!isEmpty(v) || like.Shape.Len() == 0) {
			like = *v
		}
	}
	like.Data, like.Shape = nil, record.Dims(make([]int, like.Shape.Rank())...)
	for _, row := range from {
		if isEmpty(&c.values[row]) {
			c.values[row] = like
		}
	}
}
