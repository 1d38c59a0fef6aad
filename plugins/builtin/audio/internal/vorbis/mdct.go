package vorbis

import (
	"math"
	"math/bits"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/dsp"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/portable"
)

// number is a complex number. The built-in type's product may be fused on some CPUs.
type number struct{ re, im float32 }

func (a number) plus(b number) number  { return number{a.re + b.re, a.im + b.im} }
func (a number) minus(b number) number { return number{a.re - b.re, a.im - b.im} }
func (a number) times(b number) number {
	return number{float32(a.re*b.re) - float32(a.im*b.im), float32(a.re*b.im) + float32(a.im*b.re)}
}

// clockwise is the number that turns others back by k/n of a full turn.
func clockwise(k, n int) number {
	sin, cos := dsp.Turn(k, n)
	return number{float32(cos), float32(-sin)}
}

// mdct is the inverse transform for blocks of one size.
type mdct struct {
	size  int
	twist []number
	roots []number  // those of a stage of the Fourier transform that joins halves of n start at n
	slope []float32 // the rising half of the window
}

func newMDCT(size int) *mdct {
	m := &mdct{size: size, twist: make([]number, size/4), roots: make([]number, size/4), slope: make([]float32, size/2)}
	for i := range m.twist {
		m.twist[i] = clockwise(8*i+1, 8*size)
	}
	for n := 1; n < size/4; n *= 2 {
		for i := range n {
			m.roots[n+i] = clockwise(i, 2*n)
		}
	}
	for i := range m.slope {
		inner, _ := dsp.Turn(2*i+1, 4*size)
		outer, _ := portable.Sincos(float64(math.Pi / 2 * inner * inner))
		m.slope[i] = float32(outer)
	}
	return m
}

// invert writes the block of a spectrum to out. It is a DCT-IV by a Fourier transform of a quarter
// of the block's size, whose values the block then repeats. It overwrites the spectrum.
func (m *mdct) invert(out, spectrum []float32, work []number) {
	n, quarter := len(spectrum), len(m.twist)
	work = work[:quarter]
	shift := 33 - width(quarter)
	for i, w := range m.twist {
		work[bits.Reverse32(uint32(i))>>shift] = number{spectrum[2*i], spectrum[n-1-2*i]}.times(w)
	}
	m.fourier(work)
	for i, w := range m.twist {
		z := work[i].times(w)
		spectrum[2*i], spectrum[n-1-2*i] = z.re, -z.im
	}
	for i := range quarter {
		low, high := spectrum[i], spectrum[quarter+i]
		out[i], out[n-1-i] = high, -high
		out[3*quarter-1-i], out[3*quarter+i] = -low, -low
	}
}

// fourier transforms x, whose indexes have their bits reversed.
func (m *mdct) fourier(x []number) {
	for i := 0; i+4 <= len(x); i += 4 { // The first two stages need no products.
		q := (*[4]number)(x[i:])
		a, b, c, d := q[0].plus(q[1]), q[0].minus(q[1]), q[2].plus(q[3]), q[2].minus(q[3])
		d = number{d.im, -d.re}
		q[0], q[1], q[2], q[3] = a.plus(c), b.plus(d), a.minus(c), b.minus(d)
	}
	for n := 4; n < len(x); n *= 2 {
		roots := m.roots[n:][:n]
		for start := 0; start < len(x); start += 2 * n {
			even, odd := x[start:][:n], x[start+n:][:n]
			for i, w := range roots {
				a, b := even[i], odd[i].times(w)
				even[i], odd[i] = a.plus(b), a.minus(b)
			}
		}
	}
}
