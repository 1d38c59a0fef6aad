package shuffle

import (
	"cmp"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Split reports whether each of n samples is among a seeded choice of count of them.
func Split(n, count int64, seed uint64) func(index int64) bool {
	p := newPermutation(n, seed).tabulated()
	return func(index int64) bool { return p.at(index) < count }
}

// Stratify chooses a fraction of the samples of each class. Classes has each sample's number among the sizes,
// or -1 for one that is in none.
func Stratify(classes []int32, sizes []int64, fraction float64, seed uint64) *Subset {
	counts, seen := shareOut(sizes, fraction, seed), make([]int64, len(sizes))
	chosen := &Subset{}
	for index, class := range classes {
		if class < 0 {
			continue
		}
		if permute(seen[class], sizes[class], op.Derive(seed, uint64(class))) < counts[class] {
			chosen.Add(int64(index))
		}
		seen[class]++
	}
	return chosen
}

// shareOut rounds each class's share so that it has samples on both sides, and, where that allows, so that all
// add up to the fraction of the whole. The largest remainders are rounded up.
func shareOut(sizes []int64, fraction float64, seed uint64) []int64 {
	if fraction == 1 {
		return sizes
	}
	counts, remainders := make([]int64, len(sizes)), make([]float64, len(sizes))
	var samples, given int64
	var open []int
	for class, size := range sizes {
		share := float64(fraction * float64(size))
		if fraction > 0 && size > 1 {
			counts[class] = min(max(int64(share), 1), size-1)
		}
		remainders[class] = share - float64(counts[class])
		if remainders[class] > 0 && counts[class] < size-1 {
			open = append(open, class)
		}
		samples, given = samples+size, given+counts[class]
	}
	slices.SortFunc(open, func(a, b int) int {
		return cmp.Or(cmp.Compare(remainders[b], remainders[a]), cmp.Compare(op.Derive(^seed, uint64(a)), op.Derive(^seed, uint64(b))))
	})
	missing := int64(math.Round(fraction*float64(samples))) - given
	for _, class := range open[:min(max(missing, 0), int64(len(open)))] {
		counts[class]++
	}
	return counts
}
