package shuffle

import (
	"cmp"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Weights turn an order's shuffle into draws with replacement.
type Weights struct {
	sums  []float64
	draws int64
	// guide narrows a search down to a few sums. It has the first of those in each equal step of the total,
	// whose number is a weight times scale.
	guide []int64
	scale float64
}

// NewWeights is for passes of that many draws. Sums has the total weight before each kept sample, and then
// that of all, which is not far below 1.
func NewWeights(sums []float64, draws int64) *Weights {
	const sumsInStep = 8
	steps := len(sums)/sumsInStep + 1
	w := &Weights{sums: sums, draws: draws, guide: make([]int64, 0, steps+2), scale: float64(steps) / sums[len(sums)-1]}
	for i, sum := range sums {
		for len(w.guide) <= int(sum*w.scale) {
			w.guide = append(w.guide, int64(i))
		}
	}
	w.guide = append(w.guide, int64(len(sums)))
	return w
}

// Size is the number of bytes that w holds, which may be nil.
func (w *Weights) Size() int64 {
	if w == nil {
		return 0
	}
	return 8 * int64(len(w.sums)+len(w.guide))
}

// draw picks one of count kept samples from first on. The random bits also tell this use of the sample from its others.
func (w *Weights) draw(first, count int64, random uint64) (kept int64, round uint64) {
	low, high := w.sums[first], w.sums[first+count]
	at := low + float64((high-low)*(float64(random>>11)/(1<<53))) // The conversion forbids a fused multiply-add.
	if at >= high {
		at = low
	}
	// The last sum that is not above the point starts a sample that has weight.
	step := int(at * w.scale)
	kept = max(w.guide[step]-1, first)
	for left := w.guide[step+1] - kept; left > 1; left -= left / 2 {
		// Such numbers are ordered as their bits are, and a mask has no branch to mispredict.
		above := int64(math.Float64bits(at)-math.Float64bits(w.sums[kept+left/2])) >> 63
		kept += left / 2 &^ above
	}
	return kept, random | 1
}

// drawn ignores the parts of a mixture, since the weights say how often each sample comes.
func (o Order) drawn(key uint64) sequence {
	w := o.Weights
	all := &span{bounds: o.drawBounds(), keep: o.Keep, weights: w}
	return sequence{w.draws, func(r round) Walk {
		roundKey := keyOf(key, r.pass, r.number)
		if !o.hasSegments() {
			return func(position int64) (Pick, *Window) {
				kept, use := w.draw(0, int64(len(w.sums)-1), op.Derive(roundKey, uint64(position)))
				return Pick{all.index(kept), use}, nil
			}
		}
		return r.turns.interleave(r.start, w.draws, func(run, from, to int64) Walk { return all.run(roundKey, r.number, run, from, to) })
	}}
}

// drawBounds cuts the weighted samples where a segment starts or ends, and leaves no range empty.
func (o Order) drawBounds() []int64 {
	end, bounds := int64(len(o.Weights.sums)-1), []int64{0}
	for _, e := range o.Info.Segments {
		if e.Scatter {
			continue
		}
		for _, bound := range [...]int64{e.First, e.First + e.Len} {
			if o.Keep != nil {
				bound = o.Keep.rank(bound)
			}
			bounds = append(bounds, min(bound, end))
		}
	}
	return slices.Compact(append(bounds, end))
}

// drawnPieces gives each segment its share of a pass's draws, in a random order.
//
// A segment with more than the average weight becomes several pieces, spread evenly over the pass. A rare class
// that lies in one segment so comes in every window, and a pass still has at most twice as many pieces as segments.
func (s *span) drawnPieces(key uint64) []piece {
	type placed struct {
		piece
		weight, place float64
	}
	sums, segments := s.weights.sums, len(s.bounds)-1
	total, random := sums[len(sums)-1], op.NewRand(key, 0)
	var all []placed
	for n := range segments {
		first, end := s.bounds[n], s.bounds[n+1]
		weight, phase := sums[end]-sums[first], float64(random.Float64()) // The conversion keeps arm64 from fusing a product with a sum.
		count := math.Ceil(weight / total * float64(segments))
		for i := range int(count) {
			all = append(all, placed{piece{first: first, size: end - first}, weight / count, (float64(i) + phase) / count})
		}
	}
	slices.SortStableFunc(all, func(a, b placed) int { return cmp.Compare(a.place, b.place) })

	// Rounding at a random offset gives every piece exactly its share on average.
	pieces, offset := make([]piece, len(all)), float64(random.Float64())
	var before float64
	var position int64
	for i, p := range all {
		before += p.weight
		p.start, p.end = position, min(int64(float64(before/total*float64(s.weights.draws))+offset), s.weights.draws)
		pieces[i], position = p.piece, p.end
	}
	pieces[len(pieces)-1].end = s.weights.draws
	return pieces
}
