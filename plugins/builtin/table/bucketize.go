package table

import (
	"math"
	"sort"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

func bucketize() op.Operator {
	spec := op.Spec{
		Name: "bucketize",
		Doc: "Replaces each number by how many boundaries it has reached, as int64. This is NumPy's `digitize`: " +
			"a number on a boundary goes to the bucket above it, and NaN to the last.",
		Params: []op.Param{{Name: "boundaries", Type: op.Any, Required: true, Doc: "The numbers at which buckets start, in rising order."}},
	}
	return elementwiseOperator(spec, func(p op.Params) (e elementwise, err error) {
		exact, err := risingNumbers(p["boundaries"])
		if err != nil {
			return e, err
		}
		boundaries := make([]float64, len(exact))
		for i, boundary := range exact {
			boundaries[i] = boundary.float()
		}
		// Past this, a float64 does not tell neighbouring integers apart.
		large := max(-boundaries[0], boundaries[len(boundaries)-1]) >= 1<<53
		return elementwise{result: alwaysInt64, numbers: func(c *op.Chunk, out, v record.Value) error {
			if large && (v.DType == record.Int64 || v.DType == record.Uint64) {
				countReachedExactly(record.Elements[int64](out), v, exact)
				return nil
			}
			v, err := convertTensor(c, v, record.Float64)
			if err == nil {
				countReached(record.Elements[int64](out), record.Elements[float64](v), boundaries)
			}
			return err
		}}, nil
	})
}

func risingNumbers(given any) ([]number, error) {
	list, isList := given.([]any)
	if !isList {
		list = []any{given}
	}
	if len(list) == 0 {
		return nil, op.BadParam("boundaries", "needs at least one number")
	}
	numbers := make([]number, len(list))
	for i, item := range list {
		n, ok := literal(item)
		if !ok || math.IsNaN(n.float()) {
			return nil, op.BadParam("boundaries", "must be numbers, but has %v", item)
		}
		if i > 0 && n.beyond(numbers[i-1], false) {
			return nil, op.BadParam("boundaries", "must be in rising order, but %v follows %v", n, numbers[i-1])
		}
		numbers[i] = n
	}
	return numbers, nil
}

func countReachedExactly(counts []int64, v record.Value, boundaries []number) {
	for i := range counts {
		x := load(v.DType, v.Data[i*v.DType.Size():])
		counts[i] = int64(sort.Search(len(boundaries), func(j int) bool { return x.beyond(boundaries[j], false) }))
	}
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
