// Package shuffle decides which sample stands at each position of an epoch, without listing them.
package shuffle

import (
	"math/bits"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// permutation is the one of [0, n) that key picks.
//
// It is a Feistel network on the next even power of two, applied again until the result is in range.
// Tiny networks mix badly and give only even permutations, so small n get a wider one and more rounds.
type permutation struct {
	n, key       uint64
	half, rounds int
	// table, if set, holds each round's function, round after round.
	table []uint16
}

func newPermutation(n int64, key uint64) permutation {
	p := permutation{n: uint64(n), key: key, half: max((bits.Len64(uint64(n-1))+1)/2, 3), rounds: 6}
	if p.half < 8 {
		p.rounds = 12
	}
	return p
}

// tabulated is p for many calls. It has a table where that pays for itself and stays in the CPU's cache.
func (p permutation) tabulated() permutation {
	if p.n < 1<<12 || p.half > 13 {
		return p
	}
	p.table = make([]uint16, p.rounds<<p.half)
	for i := range p.table {
		p.table[i] = uint16(p.mix(uint64(i)&(1<<p.half-1), i>>p.half))
	}
	return p
}

func (p *permutation) mix(right uint64, round int) uint64 {
	return op.Derive(p.key, right<<4|uint64(round)) & (1<<p.half - 1)
}

// at maps i to its place.
func (p *permutation) at(i int64) int64 {
	half := p.half & 63
	for x := uint64(i); ; {
		left, right := x>>half, x&(1<<half-1)
		if p.table == nil {
			for round := range p.rounds {
				left, right = right, left^p.mix(right, round)
			}
		}
		for row := uint64(0); row < uint64(len(p.table)); row += 1 << half {
			left, right = right, left^uint64(p.table[row+right])
		}
		if x = left<<half | right; x < p.n {
			return int64(x)
		}
	}
}

func permute(i, n int64, key uint64) int64 {
	p := newPermutation(n, key)
	return p.at(i)
}
