package pixel

import (
	"math"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// Warp makes each pixel of an image from the position in another that a matrix takes it to.
type Warp struct {
	Matrix Matrix
	// Centered means that the matrix, which is affine, counts from the first pixel's centre. It is not for Pillow.
	Centered bool
	// Filter is Nearest, Bilinear or, with Pillow, Bicubic. None of them widens where the image shrinks.
	Filter Filter
	// Pillow asks for the arithmetic of Image.transform, on uint8: the image's edge is sharp, and results
	// are rounded down. Otherwise it is that of grid_sample, where the edge fades.
	Pillow bool
	// Fill is what lies outside the image: none for 0, one value, or one per channel.
	Fill []float64
}

// positions holds where the pixels of one row come from.
type positions struct{ xs, ys []float64 }

var positionPool = sync.Pool{New: func() any { return new(positions) }}

// Apply fills dst from src, which have one format. Nearest takes elements of any type if there is no Fill.
func (w Warp) Apply(dst, src View) { w.ApplyPart(dst, src, 0, 0, dst.Width, dst.Height) }

// ApplyPart is Apply for the part, from (left, top) on, of a result of the given size. It gives the same bits.
func (w Warp) ApplyPart(dst, src View, left, top, width, height int) {
	s, m := w.sampler(src), w.Matrix
	slides := w.Filter == Nearest && m.affine() && m[0] == 1 && m[3] == 0 && (!w.Pillow || m[1] != 0 || m[2] == math.Trunc(m[2]))
	if !slides && w.applyAffine(dst, &s, left, top) {
		return
	}
	p, n := positionPool.Get().(*positions), left+dst.Width
	defer positionPool.Put(p)
	p.xs, p.ys = slices.Grow(p.xs[:0], n)[:n], slices.Grow(p.ys[:0], n)[:n]
	locate, size := w.locator(width, height), src.Size()
	var blank []byte
	if slides {
		// Each row only slides sideways, by steps that are exact, so its first position says everything.
		blank, p.xs, p.ys = slices.Repeat(s.outside, dst.Width), p.xs[:1], p.ys[:1]
	}
	for y := 0; w.Pillow && y < top; y++ { // Pillow finds a row from those before it.
		locate(p, y)
	}
	for y := range dst.Height {
		locate(p, top+y)
		out := dst.Row(y)
		if blank != nil {
			copy(out, blank)
			slide(out, src, math.Floor(p.xs[0])+float64(left), p.ys[0])
			continue
		}
		for x := 0; x < dst.Width; x++ {
			if x += vectorSample(out[x*size:], &s, p.xs[left+x:], p.ys[left+x:]); x < dst.Width {
				s.sample(out[x*size:][:size], p.xs[left+x], p.ys[left+x])
			}
		}
	}
}

// slide copies to out what src has of the row that starts at (x, y), where x is whole.
func slide(out []byte, src View, x, y float64) {
	size := src.Size()
	if y >= 0 && y < float64(src.Height) && x > -float64(len(out)/size) && x < float64(src.Width) {
		copy(out[max(-int(x), 0)*size:], src.Row(int(y))[max(int(x), 0)*size:])
	}
}

// locator returns the function that finds the positions of row y. Rows are asked for in order.
func (w Warp) locator(width, height int) func(p *positions, y int) {
	m := w.Matrix
	switch {
	case !m.affine():
		return m.locate
	case !w.Pillow:
		return w.locatorForTensors()
	case w.Filter != Nearest:
		return m.locate
	case m[1] == 0 && m[3] == 0:
		return m.locatorByAddition()
	}
	const pillowsLimit = 1 << 15
	if left, top, right, bottom := m.Bounds(0, 0, float64(width), float64(height)); max(-left, -top, right, bottom) >= pillowsLimit {
		return m.locate
	}
	return m.locatorIn16Bits()
}

// ramp is the numbers (step*(i+0.5) + first) + second.
type ramp struct{ step, first, second float64 }

func (r ramp) at(i int) float64 { return float64(r.step*(float64(i)+0.5)) + r.first + r.second }

// rampFrom starts at the given number. It is exact for numbers of few bits.
func rampFrom(start, step float64) ramp { return ramp{step, start, -step / 2} }

// set divides each position by its depth, unless that is nil.
func (p *positions) set(x, y ramp, depth *ramp) {
	for i := vectorLocate(p, x, y, depth); i < len(p.xs); i++ {
		p.xs[i], p.ys[i] = x.at(i), y.at(i)
		if depth != nil {
			p.xs[i], p.ys[i] = p.xs[i]/depth.at(i), p.ys[i]/depth.at(i)
		}
	}
}

func (m Matrix) locate(p *positions, y int) {
	row := func(i int) ramp { return ramp{m[i], float64(m[i+1] * (float64(y) + 0.5)), m[i+2]} }
	if depth := row(6); m.affine() {
		p.set(row(0), row(3), nil)
	} else {
		p.set(row(0), row(3), &depth)
	}
}

// centered is the affine matrix as it counts from the first pixel's centre.
func (w Warp) centered() Matrix {
	m := w.Matrix
	if !w.Centered {
		x, y, _ := m.Project(0.5, 0.5)
		m[2], m[5] = x-0.5, y-0.5
	}
	return m
}

// locatorForTensors rounds positions to 32 bits of fraction, so that a tie falls one way along a whole row.
func (w Warp) locatorForTensors() func(p *positions, y int) {
	m := w.centered()
	fixed := func(v float64) float64 { return float64(math.Round(v*(1<<32)) / (1 << 32)) }
	return func(p *positions, y int) {
		row := func(i int) ramp { return rampFrom(fixed(float64(m[i+1]*float64(y))+m[i+2])+0.5, fixed(m[i])) }
		p.set(row(0), row(3), nil)
	}
}

// locatorIn16Bits finds the nearest pixels as Pillow does, with 16 bits of fraction.
func (m Matrix) locatorIn16Bits() func(p *positions, y int) {
	fixed := func(v float64) float64 { return math.Floor(float64(v*(1<<16))+0.5) / (1 << 16) }
	return func(p *positions, y int) {
		row := func(i int) ramp {
			corner := fixed(m[i+2] + float64(m[i]/2) + float64(m[i+1]/2))
			return rampFrom(corner+float64(fixed(m[i+1])*float64(y)), fixed(m[i]))
		}
		p.set(row(0), row(3), nil)
	}
}

// locatorByAddition finds them as Pillow does where the axes keep their directions. Repeated addition
// decides which way a tie falls.
func (m Matrix) locatorByAddition() func(p *positions, y int) {
	across, down := m[2]+float64(m[0]/2), m[5]+float64(m[4]/2)
	return func(p *positions, y int) {
		for i := 0; y == 0 && i < len(p.xs); i++ {
			p.xs[i] = across
			across += m[0]
		}
		for i := range p.ys {
			p.ys[i] = down
		}
		down += m[4]
	}
}

func (w Warp) sampler(src View) sampler {
	s := sampler{src: src, filter: w.Filter, pillow: w.Pillow, fade: len(w.Fill) > 0, outside: record.NewAligned(src.Size())}
	for c := 0; c < src.Channels && s.fade; c++ {
		if s.fill[c] = float32(w.Fill[c%len(w.Fill)]); w.Pillow {
			s.fill[c] = float32(math.Trunc(float64(s.fill[c])))
		}
		s.put(s.outside, c, s.fill[c])
	}
	return s
}
