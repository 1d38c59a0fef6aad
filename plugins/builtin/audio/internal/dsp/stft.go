package dsp

import (
	"fmt"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/simd"
)

// Window returns a periodic hann, hamming or rectangular window.
func Window(name string, n int) []float64 {
	depth := map[string]float64{"hann": 0.5, "hamming": 0.46}[name]
	window := make([]float64, n)
	for i := range window {
		_, cos := Turn(i, n)
		window[i] = 1 - depth - float64(depth*cos)
	}
	if n == 1 {
		window[0] = 1
	}
	return window
}

// Framing says how a signal is cut into frames.
type Framing struct {
	Size, Hop int
	// Zeros are added at each end first. With Center, half a frame of Padding follows them.
	Zeros   int
	Center  bool
	Padding Padding
}

func (f Framing) margin() int {
	if f.Center {
		return f.Size / 2
	}
	return 0
}

// Frames is the number of frames in n samples.
func (f Framing) Frames(n int) (int, error) {
	least := max(f.Size-2*f.margin(), 1)
	if f.Padding == Reflect || f.Padding == Circular {
		least = max(least, f.margin()+1)
	}
	if least -= 2 * f.Zeros; n < least {
		return 0, fmt.Errorf("the clip has %d samples, but frames of %d need at least %d; lengthen it with audio.pad_or_trim", n, f.Size, least)
	}
	return 1 + (n+2*f.Zeros+2*f.margin()-f.Size)/f.Hop, nil
}

// STFT is a short-time Fourier transform.
type STFT struct {
	Framing
	stages []simd.Sparse
}

// radixes factors n into the sizes of a transform's stages.
func radixes(n int) (factors []int) {
	for ; n%4 == 0; n /= 4 {
		factors = append(factors, 4)
	}
	for p := 2; n > 1; p++ {
		for ; n%p == 0; n /= p {
			factors = append(factors, p)
		}
	}
	slices.Sort(factors)
	slices.Reverse(factors) // The first stage has real inputs, which halves the cost of its radix.
	return factors
}

// Transformable reports whether frames of n samples can be transformed. A huge prime factor prevents it.
func Transformable(n int) bool { return 2*n*radixes(n)[0] <= maxTerms }

// NewSTFT plans the transform of frames under a window of their size.
//
// It is a Cooley-Tukey transform that keeps only the lower half of each partial spectrum, since the
// upper half of a real signal's is its mirror image. A stage reads the spectra of all subsequences
// of every stride-th sample, and joins radix of them into one.
func NewSTFT(f Framing, window []float64) *STFT {
	s := &STFT{Framing: f}
	sin, cos := make([]float64, f.Size), make([]float64, f.Size)
	for k := range sin {
		sin[k], cos[k] = Turn(k, f.Size)
	}
	length, stride := 1, f.Size
	for _, radix := range radixes(f.Size) {
		var m simd.Sparse
		stride /= radix
		// add appends the real part of (re + i im) times a bin of a subsequence's spectrum.
		add := func(sequence, bin int, re, im float64) {
			if length == 1 {
				m.Add(sequence, re*window[sequence])
				return
			}
			if 2*bin > length {
				bin, im = length-bin, -im
			}
			row := 2 * (sequence*(length/2+1) + bin)
			m.Add(row, re)
			if 2*bin%length != 0 {
				m.Add(row+1, -im)
			}
		}
		for sequence := range stride {
			for bin := range length*radix/2 + 1 {
				for _, imaginary := range []bool{false, true} {
					for j := range radix {
						k := j * bin * stride % f.Size
						re, im := cos[k], -sin[k]
						if imaginary {
							re, im = im, -re
						}
						if !imaginary || 2*bin%(length*radix) != 0 {
							add(sequence+j*stride, bin%length, re, im)
						}
					}
					m.EndRow()
				}
			}
		}
		s.stages, length = append(s.stages, m), length*radix
	}
	return s
}

// Bins is the number of frequencies, from 0 to half the sample rate.
func (f Framing) Bins() int { return f.Size/2 + 1 }

// Power writes the power spectra of the first frames of samples to dst, as bin x frame. A bank that
// is not nil is applied to each spectrum, and its rows take the place of the bins.
func (s *STFT) Power(dst, samples []float32, frames int, bank *simd.Sparse) {
	w, a, b, spare := borrow(lanes * max(2*s.Size, s.Hop))
	defer workspaces.Put(w)
	in := signal{samples, s.Zeros, s.Padding}
	for first := 0; first < frames; first += lanes {
		count := min(lanes, frames-first)
		span := in.span(first*s.Hop-s.margin(), (count-1)*s.Hop+s.Size, spare)
		if silent(span) { // as most of a clip that was padded to a fixed length is
			clear(a[:2*s.Bins()*lanes])
		} else {
			simd.Transpose(a, lanes, span, s.Hop, count, s.Size)
			for i := range s.stages {
				s.stages[i].Apply(b, lanes, a, lanes, count)
				a, b = b, a
			}
		}
		if bank == nil {
			simd.Power(dst[first:], frames, a, lanes, s.Bins(), count)
		} else {
			simd.Power(b, lanes, a, lanes, s.Bins(), count)
			bank.Apply(dst[first:], frames, b, lanes, count)
		}
	}
}

func silent(samples []float32) bool {
	return !slices.ContainsFunc(samples, func(x float32) bool { return math.Float32bits(x) != 0 })
}
