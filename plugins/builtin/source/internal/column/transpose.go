package column

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Transpose copies a tensor into the chunk's memory, so that its dimension i is v's order[i].
func Transpose(c *op.Chunk, v record.Value, order []int) record.Value {
	size, rank := v.DType.Size(), len(order)
	var stored, dims, steps, at [record.MaxRank]int
	for i, step := rank-1, size; i >= 0; i-- {
		stored[i], step = step, step*v.Shape.Dim(i)
	}
	for i, from := range order {
		dims[i], steps[i] = v.Shape.Dim(from), stored[from]
	}
	out := c.Tensor(v.DType, v.Role, record.Dims(dims[:rank]...))
	for to, from := 0, 0; to < len(out.Data); to += size {
		copy(out.Data[to:to+size], v.Data[from:])
		for i := rank - 1; i >= 0; i-- {
			if at[i], from = at[i]+1, from+steps[i]; at[i] < dims[i] {
				break
			}
			at[i], from = 0, from-dims[i]*steps[i]
		}
	}
	return out
}
