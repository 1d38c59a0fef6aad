// Package shuffle decides which sample stands at each position of an epoch, without listing them.
package shuffle

import (
	"math/bits"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// permute maps i to its place in the permutation of [0, n) that key picks.
//
// It is a Feistel network on the next even power of two, applied again until the result is in range.
// Tiny networks mix badly and give only even permutations, so small n get a wider one and more rounds.
func permute(i, n int64, key uint64) int64 {
	half, rounds := max((bits.Len64(uint64(n-1))+1)/2, 3), 6
	if half < 8 {
		rounds = 12
	}
	mask := uint64(1)<<half - 1
	for x := uint64(i); ; {
		left, right := x>>half, x&mask
		for round := range rounds {
			left, right = right, left^op.Derive(key, right<<4|uint64(round))&mask
		}
		if x = left<<half | right; x < uint64(n) {
			return int64(x)
		}
	}
}
