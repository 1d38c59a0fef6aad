package choose

import (
	"errors"
	"fmt"
	"iter"

	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
)

// Stratify returns the samples for validation: a fraction of each class, among those that are offered. It refuses
// a class of one sample, unless that sample will not be used anyway.
func (c *Classes) Stratify(offered, used func(index int64) bool, fraction float64, seed uint64) (*shuffle.Subset, error) {
	sizes := make([]int64, len(c.names))
	for index, class := range c.of {
		if !offered(int64(index)) {
			c.of[index] = -1
		} else if class >= 0 {
			sizes[class]++
		}
	}
	for index, class := range c.of {
		if class >= 0 && sizes[class] == 1 && fraction > 0 && fraction < 1 && used(int64(index)) {
			return nil, fmt.Errorf("the class %s has only one sample, so it cannot be in both parts; "+
				"put a filter that drops it before this step, or remove `stratify`", c.names[class])
		}
	}
	return shuffle.Stratify(c.of, sizes, fraction, seed), nil
}

// Sums gives the classes that the kept samples have equal weight. The result is as in shuffle.NewWeights.
func (c *Classes) Sums(kept iter.Seq[int64], count int64) ([]float64, error) {
	sizes := make([]float64, len(c.names))
	for index := range kept {
		sizes[c.of[index]]++
	}
	return sums(kept, count, func(index int64) float64 { return 1 / sizes[c.of[index]] }), nil
}

// Sums is as in shuffle.NewWeights, for count kept samples.
func (w Weights) Sums(kept iter.Seq[int64], count int64) ([]float64, error) {
	var largest float64
	for index := range kept {
		largest = max(largest, w[index])
	}
	if largest == 0 {
		return nil, errors.New("every sample has the weight 0, so none can be drawn")
	}
	// Scaled so, the sum cannot overflow.
	return sums(kept, count, func(index int64) float64 { return w[index] / largest }), nil
}

func sums(kept iter.Seq[int64], count int64, weight func(index int64) float64) []float64 {
	before := make([]float64, 1, count+1)
	for index := range kept {
		before = append(before, before[len(before)-1]+weight(index))
	}
	return before
}
