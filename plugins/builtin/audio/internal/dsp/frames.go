// Package dsp has the signal processing of the audio operators. Its results are the same on every CPU.
package dsp

import (
	"math"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/portable"
)

const (
	// lanes is how many frames are worked on side by side.
	lanes = 32
	// maxTerms bounds the weights of one transform, and so its memory and the time to plan it.
	maxTerms = 1 << 24
)

// Padding says what lies beyond the ends of a signal.
type Padding string

// The kinds of padding, by torch's names.
const (
	Reflect   Padding = "reflect"
	Constant  Padding = "constant"
	Replicate Padding = "replicate"
	Circular  Padding = "circular"
)

// signal is samples with some zeros at each end, and padding beyond those.
type signal struct {
	samples []float32
	zeros   int
	padding Padding
}

// at takes a position that counts from the first of the zeros.
func (s signal) at(i int) float32 {
	n := len(s.samples) + 2*s.zeros
	switch s.padding {
	case Reflect:
		i = min(max(i, -i), 2*(n-1)-i)
	case Replicate:
		i = min(max(i, 0), n-1)
	case Circular:
		i = (i + n) % n
	}
	if i -= s.zeros; i < 0 || i >= len(s.samples) {
		return 0
	}
	return s.samples[i]
}

// span returns n samples from start on. It copies them to spare only if some are padding.
func (s signal) span(start, n int, spare []float32) []float32 {
	first := start - s.zeros
	if first >= 0 && first+n <= len(s.samples) {
		return s.samples[first : first+n]
	}
	for i := 0; i < n; {
		if from := first + i; from >= 0 && from < len(s.samples) {
			i += copy(spare[i:n], s.samples[from:])
		} else {
			spare[i] = s.at(start + i)
			i++
		}
	}
	return spare[:n]
}

// workspace is scratch memory that outlives a call.
type workspace struct{ memory []float32 }

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// borrow returns three buffers of n elements. The caller puts w back in workspaces.
func borrow(n int) (w *workspace, a, b, c []float32) {
	w, n = workspaces.Get().(*workspace), (n+15)&^15
	if len(w.memory) < 3*n {
		w.memory = record.Elements[float32](record.Value{Data: record.NewAligned(12 * n)})
	}
	return w, w.memory[:n], w.memory[n : 2*n], w.memory[2*n : 3*n]
}

// Turn returns the sine and cosine of k/n of a full turn.
func Turn(k, n int) (sin, cos float64) {
	return portable.Sincos(2 * math.Pi * float64(k%n) / float64(n))
}
