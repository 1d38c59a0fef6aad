package dsp

import (
	"fmt"
	"math"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/simd"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/portable"
)

// Sinc describes a windowed low-pass filter.
type Sinc struct {
	Crossings int     // of zero, on each side
	Rolloff   float64 // the cutoff, as a share of the lower Nyquist frequency
	// Kaiser picks a Kaiser window of shape Beta, in place of a Hann window.
	Kaiser bool
	Beta   float64
}

// at is the filter's value t crossings from its middle.
func (s Sinc) at(t float64) float64 {
	x := t / float64(s.Crossings)
	if t == 0 {
		return 1
	} else if math.Abs(x) >= 1 {
		return 0
	}
	sin, _ := portable.Sincos(float64(math.Pi * t))
	if s.Kaiser {
		return sin / (math.Pi * t) * bessel(s.Beta*math.Sqrt(1-float64(x*x))) / bessel(s.Beta)
	}
	_, cos := portable.Sincos(float64(math.Pi / 2 * x))
	return sin / (math.Pi * t) * cos * cos
}

// bessel is the modified Bessel function of the first kind and order 0.
func bessel(x float64) float64 {
	sum := 1.0
	for k, term := 1.0, 1.0; term > sum*1e-17; k++ {
		term = float64(term * (x * x / (4 * k * k)))
		sum += term
	}
	return sum
}

// Resampler changes a signal's rate. Its filter makes a block of outputs from a block of inputs and
// a margin on each side, and is the same for every block.
type Resampler struct {
	in, out, margin int
	filter          simd.Sparse
}

// NewResampler plans the change from one rate to another.
func NewResampler(from, to int, s Sinc) (*Resampler, error) {
	common := from
	for rest := to; rest != 0; {
		common, rest = rest, common%rest
	}
	in, out := from/common, to/common
	cutoff := float64(min(in, out)) * s.Rolloff / float64(in) // in crossings per input sample
	// Blocks much longer than their margins waste little, and eight outputs fill a vector.
	for max(in, out) < 128 || out < 8 && in < 1024 {
		in, out = 2*in, 2*out
	}
	r := &Resampler{in: in, out: out, margin: int(math.Ceil(float64(s.Crossings) / cutoff))}
	if 2*r.margin*max(out, lanes) > maxTerms {
		return nil, fmt.Errorf("resampling from %d Hz to %d Hz needs a filter of over %d weights; lower lowpass_filter_width, "+
			"or use rates that are closer or have a larger common divisor", from, to, maxTerms)
	}
	for j := range out {
		nearest := j * in / out
		for i := nearest - r.margin; i <= nearest+r.margin; i++ {
			r.filter.Add(i+r.margin, cutoff*s.at(float64(i*out-j*in)/float64(out)*cutoff))
		}
		r.filter.EndRow()
	}
	return r, nil
}

// Len is the number of samples that n become.
func (r *Resampler) Len(n int) int { return (n*r.out + r.in - 1) / r.in }

// Apply fills dst, which has Len(len(src)) elements.
func (r *Resampler) Apply(dst, src []float32) {
	size := r.in + 2*r.margin
	w, a, b, spare := borrow(lanes * max(size, r.out))
	defer workspaces.Put(w)
	in := signal{samples: src, padding: Constant}
	for start := -r.margin; len(dst) > 0; start += lanes * r.in {
		count := min(lanes, (len(dst)+r.out-1)/r.out)
		simd.Transpose(a, lanes, in.span(start, (count-1)*r.in+size, spare), r.in, count, size)
		r.filter.Apply(b, lanes, a, lanes, count)
		if count*r.out > len(dst) {
			simd.Transpose(a, r.out, b, lanes, r.out, count)
			copy(dst, a)
			return
		}
		simd.Transpose(dst, r.out, b, lanes, r.out, count)
		dst = dst[count*r.out:]
	}
}
