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

// Shares deals turns to the parts of a mixture, as evenly as their weights allow. Each is a part's
// weight among itself and the parts after it, out of 2^32.
type Shares []uint64

// NewShares takes weights above 0.
func NewShares(weights []float64) Shares {
	shares := make(Shares, len(weights))
	var rest float64
	for i := len(weights) - 1; i >= 0; i-- {
		rest += weights[i]
		shares[i] = uint64(math.Round(weights[i] / rest * (1 << 32)))
	}
	return shares
}

// taken is how many of the first n turns that reach a part are its own.
func (s Shares) taken(part int, n uint64) uint64 {
	high, low := bits.Mul64(n, s[part])
	low, carry := bits.Add64(low, 1<<31, 0)
	return (high+carry)<<32 | low>>32
}

// At returns the part that has a turn, and how many it has had before.
func (s Shares) At(turn int64) (part int, before int64) {
	n := uint64(turn)
	for ; s.taken(part, n+1) == s.taken(part, n); part++ {
		n -= s.taken(part, n)
	}
	return part, int64(s.taken(part, n))
}

// before is how many turns a part has had before the given one.
func (s Shares) before(part int, turn int64) int64 {
	n := uint64(turn)
	for earlier := range part {
		n -= s.taken(earlier, n)
	}
	return int64(s.taken(part, n))
}

// mixture draws from parts by weight. Each part goes through all its samples in cycles, and carries on
// from pass to pass. A run is a range of a pass's turns, and so a range of each part's cycles.
type mixture struct {
	parts  []*span
	shares Shares
	key    *uint64
	length int64
}

// mixture leaves out the parts with no weight, or no sample left.
func (o Order) mixture(key *uint64) sequence {
	m := mixture{key: key}
	var weights []float64
	var start, samples int64
	for _, p := range o.Info.Parts {
		if s := o.span(start, start+p.Len, key != nil); s.length() > 0 && p.Weight > 0 {
			s.part = len(m.parts)
			m.parts, weights, samples = append(m.parts, s), append(weights, p.Weight), samples+s.length()
		}
		start += p.Len
	}
	if samples > 0 {
		m.shares, m.length = NewShares(weights), cmp.Or(o.Info.PassLen, samples)
	}
	return sequence{m.length, func(r round) Walk {
		return r.turns.interleave(r.start, m.length, func(run, from, to int64) Walk { return m.run(r, run, from, to) })
	}}
}

func (m mixture) run(r round, run, from, to int64) Walk {
	first := r.pass*m.length + from
	cycles := make([]recent, len(m.parts))
	return func(position int64) (Pick, *Window) {
		if m.key != nil {
			start := position / mixWindow * mixWindow
			key := op.Derive(keyOf(*m.key, r.pass, r.number), uint64(from+start))
			position = start + permute(position-start, min(mixWindow, to-from-start), key)
		}
		part, own := m.shares.At(first + position)
		length := m.parts[part].length()
		cycle := own / length
		walk := cycles[part].get(cycle, func() Walk {
			s, number := m.parts[part], nested(r.number, cycle)
			if m.key == nil {
				return s.order(nil, number)
			}
			key := keyOf(*m.key, cycle, op.Derive(r.number, uint64(part)))
			if r.turns.Runs <= 1 || !s.segmented {
				return s.order(&key, number)
			}
			low := max(m.shares.before(part, first)-cycle*length, 0)
			high := min(m.shares.before(part, first+to-from)-cycle*length, length)
			walk := s.run(key, number, run, low, high)
			return func(position int64) (Pick, *Window) { return walk(position - low) }
		})
		return walk(own % length)
	}
}
