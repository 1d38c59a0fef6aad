package shuffle

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// mixWindow is how many turns a shuffle permutes. Without it, lanes or ranks that take every other
// sample of an even mix would each see one part only.
const mixWindow = 1024

type part struct {
	span span
	// share is the part's weight among itself and the parts after it, out of 2^32.
	share uint64
}

// parts leaves out those with no weight, or no sample left.
func (o Order) parts() (parts []part, samples int64) {
	var weights []float64
	var start int64
	for _, p := range o.Info.Parts {
		if s := o.span(start, start+p.Len); s.length() > 0 && p.Weight > 0 {
			parts, weights, samples = append(parts, part{span: s}), append(weights, p.Weight), samples+s.length()
		}
		start += p.Len
	}
	var rest float64
	for i := len(parts) - 1; i >= 0; i-- {
		rest += weights[i]
		parts[i].share = uint64(math.Round(weights[i] / rest * (1 << 32)))
	}
	return parts, samples
}

// turns is how many of the first n turns are the part's own.
func (p part) turns(n uint64) uint64 {
	high, low := bits.Mul64(n, p.share)
	low, carry := bits.Add64(low, 1<<31, 0)
	return (high+carry)<<32 | low>>32
}

// mixture deals turns to the parts as evenly as their weights allow. Each part goes through all its
// samples before it repeats one, and carries on from pass to pass.
func (o Order) mixture(key *uint64) sequence {
	parts, samples := o.parts()
	length := cmp.Or(o.Info.PassLen, samples)
	if samples == 0 {
		length = 0
	}
	return sequence{length, func(pass int64, round uint64) func(int64) Pick {
		cycles := make([]recent[int64], len(parts))
		return func(position int64) Pick {
			if key != nil {
				start := position / mixWindow * mixWindow
				position = start + permute(position-start, min(mixWindow, length-start), op.Derive(keyOf(*key, pass, round), uint64(start)))
			}
			turn, i := uint64(pass*length+position), 0
			for ; parts[i].turns(turn+1) == parts[i].turns(turn); i++ {
				turn -= parts[i].turns(turn)
			}
			s, own := parts[i].span, int64(parts[i].turns(turn))
			cycle := own / s.length()
			at := cycles[i].get(cycle, func() func(int64) int64 { return s.order(key, cycle, op.Derive(round, uint64(i)), o.announce) })
			return Pick{at(own % s.length()), nested(round, cycle)}
		}
	}}
}
