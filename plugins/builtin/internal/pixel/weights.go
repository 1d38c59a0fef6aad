package pixel

import (
	"math"
	"math/bits"
	"slices"
)

// Filter is a way to interpolate.
type Filter uint8

// The filters. Bilinear and Bicubic are Pillow's, which widen when they shrink an image. The
// aliased ones are PyTorch's with antialias=False.
const (
	Nearest Filter = iota
	Bilinear
	Bicubic
	AliasedBilinear
	AliasedBicubic
)

// tapGroup is the number of taps that the vector loops take at a time, and outputGroup of outputs.
const tapGroup, outputGroup = 4, 8

// Axis holds, for some outputs of a resize along one axis, the weights of the inputs. An output's
// weights never depend on which others were asked for, so a part of a resize equals that part of
// the whole.
type Axis struct {
	// First and Len are the range of inputs that the outputs use.
	First, Len int

	used    int     // the most weights that an output has
	taps    int     // weights stored per output, padded with zeros
	start   []int32 // each output's first input, counted from First
	count   []int32 // its number of weights, without the padding
	shift   int     // the fraction bits in fixed
	fixed   []int16
	float   []float32
	working []float64
}

// Resize names the outputs From to From+Count of a resize from In pixels to Out.
type Resize struct {
	In, Out     int
	From, Count int
	Reverse     bool // the last output comes first
	Filter      Filter
}

// Set computes the weights, in the memory that a has from earlier calls.
func (a *Axis) Set(r Resize) {
	scale := float64(r.In) / float64(r.Out)
	stretch, radius := 1.0, 1.0
	if r.Filter == Bilinear || r.Filter == Bicubic {
		stretch = max(scale, 1)
	}
	if r.Filter == Bicubic || r.Filter == AliasedBicubic {
		radius = 2
	}
	support := float64(radius * stretch)
	// No weight reaches 2/stretch, so this is the finest scale at which all fit 16 bits.
	a.shift = min(13+bits.Len(uint(stretch)), 22)
	a.reset(r.Count, min(int(math.Ceil(support+support)), r.In))

	var nearest []int32
	if r.Filter == Nearest {
		nearest = NearestInputs(r.In, r.Out)
	}
	first, end := r.In, 0
	for i := range r.Count {
		x := r.From + i
		if r.Reverse {
			x = r.From + r.Count - 1 - i
		}
		var start int
		if r.Filter == Nearest {
			start, a.working = int(nearest[x]), append(a.working[:0], 1)
		} else {
			start = a.weigh(r, float64((float64(x)+0.5)*scale), support, stretch)
		}
		a.store(i, start)
		first, end = min(first, start), max(end, start+len(a.working))
	}
	for i := range r.Count {
		a.start[i] -= int32(first)
	}
	a.First, a.Len = first, end-first
}

func (a *Axis) reset(outputs, taps int) {
	outputs, a.used, a.taps = roundUp(outputs, outputGroup), taps, roundUp(taps, tapGroup)
	a.start, a.count = zeroed(a.start, outputs), zeroed(a.count, outputs)
	a.fixed, a.float = zeroed(a.fixed, outputs*a.taps), zeroed(a.float, outputs*a.taps)
}

// weigh leaves one output's weights in a.working, and returns its first input.
func (a *Axis) weigh(r Resize, center, support, stretch float64) int {
	low := int(math.Floor(center - support + 0.5))
	high := min(int(math.Floor(center+support+0.5)), low+int(math.Ceil(support+support)))
	start, end := max(low, 0), min(high, r.In)
	if r.Filter != AliasedBicubic { // which repeats the edge pixel, where the others leave taps out
		low, high = start, end
	}
	a.working = zeroed(a.working, end-start)
	step := 1 / stretch
	for x := low; x < high; x++ {
		a.working[min(max(x, start), end-1)-start] += r.Filter.weight(math.Abs(float64((float64(x) - center + 0.5) * step)))
	}
	return start
}

func (f Filter) weight(x float64) float64 {
	if f == Bilinear || f == AliasedBilinear {
		return max(1-x, 0)
	}
	a := -0.5
	if f == AliasedBicubic {
		a = -0.75
	}
	switch {
	case x < 1:
		return float64((float64((a+2)*x)-(a+3))*x*x) + 1
	case x < 2:
		return float64((float64((float64((x-5)*x)+8)*x) - 4) * a)
	}
	return 0
}

// store normalizes a.working into output i. The running sum is what gets rounded, so that the fixed
// weights add up to exactly one and a flat image stays flat.
func (a *Axis) store(i, start int) {
	a.start[i], a.count[i] = int32(start), int32(len(a.working))
	total := 0.0
	for _, w := range a.working {
		total += w
	}
	inverse, one := 1/total, float64(int(1)<<a.shift)
	sum, before := 0.0, 0.0
	for t, w := range a.working {
		w = float64(w * inverse)
		sum += w
		rounded := math.Floor(float64(sum*one) + 0.5)
		a.fixed[i*a.taps+t], a.float[i*a.taps+t] = int16(rounded-before), float32(w)
		before = rounded
	}
}

// NearestInputs returns the input under the centre of each output. It steps by repeated addition,
// as Pillow does, since that decides which way an exact tie falls.
func NearestInputs(in, out int) []int32 {
	inputs := make([]int32, out)
	scale := float64(in) / float64(out)
	at := float64(scale / 2)
	for i := range inputs {
		inputs[i] = int32(min(int(at), in-1))
		at += scale
	}
	return inputs
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

func zeroed[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}
