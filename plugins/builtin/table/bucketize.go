package table

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

func bucketize() op.Operator {
	spec := op.Spec{
		Name: "bucketize",
		Doc: "Replaces each number by how many boundaries it has reached, as int64. This is NumPy's `digitize`: " +
			"a number on a boundary goes to the bucket above it, and NaN to the last.",
		Params: []op.Param{{Name: "boundaries", Type: op.Floats, Required: true, Doc: "The numbers at which buckets start, in rising order."}},
	}
	return elementwiseOperator(spec, func(p op.Params) (e elementwise, err error) {
		boundaries := p.Floats("boundaries")
		if len(boundaries) == 0 {
			return e, op.BadParam("boundaries", "needs at least one number")
		}
		for i, boundary := range boundaries[1:] {
			if boundary < boundaries[i] {
				return e, op.BadParam("boundaries", "must be in rising order, but %v follows %v", boundary, boundaries[i])
			}
		}
		return elementwise{result: alwaysInt64, numbers: func(c *op.Chunk, out, v record.Value) error {
			v, err := convertTensor(c, v, record.Float64)
			if err == nil {
				countReached(record.Elements[int64](out), record.Elements[float64](v), boundaries)
			}
			return err
		}}, nil
	})
}

// countReached is a binary search that takes the same steps for every number, since branches on data are mispredicted.
func countReached(counts []int64, numbers, boundaries []float64) {
	for i, x := range numbers {
		count := 0
		for left := len(boundaries) + 1; left > 1; left -= left / 2 {
			var below int
			if x < boundaries[count+left/2-1] {
				below = 1
			}
			count += left / 2 & (below - 1)
		}
		counts[i] = int64(count)
	}
}
