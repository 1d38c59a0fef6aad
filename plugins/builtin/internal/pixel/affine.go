package pixel

import (
	"math"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// one is 1 in a position with 32 bits of fraction.
const one = 1 << 32

// walk is the positions along a row of an affine warp, counted from the first pixel's centre. They are the very
// numbers that locatorForTensors finds, as integers, so it can be worked out exactly where they meet the image's edges.
type walk struct{ x, y, dx, dy int64 }

func (w walk) from(i int) walk { return walk{w.x + int64(i)*w.dx, w.y + int64(i)*w.dy, w.dx, w.dy} }

// within returns which of the first n positions lie from low up to, but not at, right and bottom.
func (w walk) within(n int, low, right, bottom int64) (from, to int) {
	from, to = narrowed(0, n, w.x-low, w.dx, right-low)
	return narrowed(from, to, w.y-low, w.dy, bottom-low)
}

// narrowed keeps those i of a range for which 0 <= at + i*step < end.
func narrowed(from, to int, at, step, end int64) (int, int) {
	if step < 0 {
		at, step = end-1-at, -step
	}
	reaching := func(goal int64) int {
		switch {
		case at >= goal:
			return from
		case step == 0:
			return to
		}
		return int(min(max((goal-at+step-1)/step, int64(from)), int64(to)))
	}
	return reaching(0), max(reaching(0), reaching(end))
}

// applyAffine is Apply for the usual warps. Each row is fill, a few pixels at the image's edge, and a stretch
// inside it that needs no checks. It reports false if it has no loop for the warp.
func (w Warp) applyAffine(dst View, s *sampler, left, top int) bool {
	m, src, size := w.centered(), s.src, dst.Size()
	if w.Pillow || !w.Matrix.affine() || !vectorWarps() || len(src.Bytes()) > math.MaxInt32 || w.Filter != Nearest && size != 3 {
		return false
	}
	const exactBelow = 1 << 18 // A float64 holds such a position with all of its fraction.
	for _, i := range []int{0, 3} {
		if !(math.Abs(m[i])*float64(left+dst.Width+1)+math.Abs(m[i+1])*float64(top+dst.Height)+math.Abs(m[i+2]) < exactBelow) {
			return false
		}
	}
	if area := math.Abs(m[0]*m[4]-m[1]*m[3]) * float64(dst.Width*dst.Height); m[3] != 0 && 2*area >= float64(src.Width*src.Height) {
		touch(src.Bytes())
	}
	fixed := func(v float64) int64 { return int64(math.Round(v * one)) }
	right, bottom := int64(src.Width)*one, int64(src.Height)*one
	blank := record.NewAligned(dst.RowSize())
	for filled := copy(blank, s.outside); filled < len(blank); {
		filled += copy(blank[filled:], blank[:filled])
	}
	for y := range dst.Height {
		start := func(i int) int64 { return fixed(float64(m[i+1]*float64(top+y)) + m[i+2]) }
		row, out := walk{start(0), start(3), fixed(m[0]), fixed(m[3])}.from(left), dst.Row(y)
		var from, to, first, end int
		if w.Filter == Nearest {
			from, to = row.within(dst.Width, -one/2, right-one/2, bottom-one/2)
			first, end = from, to
		} else {
			from, to = row.within(dst.Width, -one, right, bottom)
			first, end = row.within(dst.Width, 0, right-one, bottom-one)
		}
		copy(out[:from*size], blank)
		copy(out[to*size:], blank)
		if first == end || !vectorWalk(out[first*size:end*size], s, row.from(first)) {
			first, end = to, to
		}
		for _, edge := range [2][2]int{{from, first}, {end, to}} {
			for x := edge[0]; x < edge[1]; x++ {
				at := row.from(x)
				s.sample(out[x*size:][:size], float64(float64(at.x)/one)+0.5, float64(float64(at.y)/one)+0.5)
			}
		}
	}
	return true
}

// touch brings an image into the cache in order, which the processor can foresee. A slanted walk would wait for each line.
//
//go:noinline
func touch(data []byte) (sum byte) {
	const cacheLine = 64
	for i := 0; i < len(data); i += cacheLine {
		sum += data[i]
	}
	return sum
}
