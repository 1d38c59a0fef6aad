package shuffle

import (
	"cmp"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Weights turn an order's shuffle into draws with replacement.
type Weights struct {
	// Sums has the total weight before each kept sample, and then that of all, which is above 0.
	Sums []float64
	// Draws is the length of a pass.
	Draws int64
}

// Size is the number of bytes that w holds, which may be nil.
func (w *Weights) Size() int64 {
	if w == nil {
		return 0
	}
	return 8 * int64(len(w.Sums))
}

// draw picks one of count kept samples from first on. The random bits also tell this use of the sample from its others.
func (w *Weights) draw(first, count int64, random uint64) (kept int64, round uint64) {
	sums := w.Sums[first : first+count+1]
	low, high := sums[0], sums[count]
	at := low + float64((high-low)*(float64(random>>11)/(1<<53))) // The conversion forbids a fused multiply-add.
	if at >= high {
		at = low
	}
	// The last sum that is not above the point starts a sample that has weight.
	var found int64
	for left := count; left > 1; left -= left / 2 {
		if sums[found+left/2] <= at {
			found += left / 2
		}
	}
	return first + found, random | 1
}

// drawn ignores the parts of a mixture, since the weights say how often each sample comes.
func (o Order) drawn(key uint64) sequence {
	w := o.Weights
	all := &span{bounds: o.drawBounds(), keep: o.Keep, weights: w}
	return sequence{w.Draws, func(r round) Walk {
		roundKey := keyOf(key, r.pass, r.number)
		if !o.hasSegments() {
			return func(position int64) (Pick, *Window) {
				kept, use := w.draw(0, int64(len(w.Sums)-1), op.Derive(roundKey, uint64(position)))
				return Pick{all.index(kept), use}, nil
			}
		}
		return r.turns.interleave(r.start, w.Draws, func(run, from, to int64) Walk { return all.run(roundKey, r.number, run, from, to) })
	}}
}

// drawBounds cuts the weighted samples where a segment starts or ends, and leaves no range empty.
func (o Order) drawBounds() []int64 {
	end, bounds := int64(len(o.Weights.Sums)-1), []int64{0}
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
	sums, segments := s.weights.Sums, len(s.bounds)-1
	total, random := sums[len(sums)-1], op.NewRand(key, 0)
	var all []placed
	for n := range segments {
		first, end := s.bounds[n], s.bounds[n+1]
		weight, phase := sums[end]-sums[first], random.Float64()
		count := math.Ceil(weight / total * float64(segments))
		for i := range int(count) {
			all = append(all, placed{piece{first: first, size: end - first}, weight / count, (float64(i) + phase) / count})
		}
	}
	slices.SortStableFunc(all, func(a, b placed) int { return cmp.Compare(a.place, b.place) })

	// Rounding at a random offset gives every piece exactly its share on average.
	pieces, offset := make([]piece, len(all)), random.Float64()
	var before float64
	var position int64
	for i, p := range all {
		before += p.weight
		p.start, p.end = position, min(int64(float64(before/total*float64(s.weights.Draws))+offset), s.weights.Draws)
		pieces[i], position = p.piece, p.end
	}
	pieces[len(pieces)-1].end = s.weights.Draws
	return pieces
}
