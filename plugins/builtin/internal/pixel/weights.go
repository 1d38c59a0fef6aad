package pixel

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// Filter is a way to interpolate.
type Filter uint8

// The filters. Bilinear and Bicubic are Pillow's, which widen when they shrink an image. Bilinear is
// within a level of it, and ExactBilinear equal. The aliased ones are PyTorch's with antialias=False.
const (
	Nearest Filter = iota
	Bilinear
	Bicubic
	AliasedBilinear
	AliasedBicubic
	ExactBilinear
)

// tapGroup is the number of taps that the vector loops take at a time, and outputGroup of outputs.
const tapGroup, outputGroup = 4, 16

// Pillow's weights have pillowBits of fraction, and are split at lowBits to fit 16-bit multiplications.
const pillowBits, lowBits = 22, 8

// Axis holds, for some outputs of a resize along one axis, the weights of the inputs. An output's
// weights never depend on which others were asked for, so a part of a resize equals that part of
// the whole.
type Axis struct {
	// First and Len are the range of inputs that the outputs use.
	First, Len int

	of    Resize  // what the weights are for
	span  int     // the most inputs under the filter
	used  int     // the most weights that an output has
	taps  int     // weights stored per output, padded with zeros
	start []int32 // each output's first input, counted from First
	count []int32 // its number of weights, without the padding
	// A weight for uint8 pixels is high<<lowBits + low, with shift fraction bits. Unless exact is set, high is 0.
	exact     bool
	shift     int
	high, low []int16
	float     []float32
	working   []float64
}

// Resize names the outputs From to From+Count of a resize from In pixels to Out.
type Resize struct {
	In, Out     int
	Box         Box // the inputs that the outputs cover, or zero for all. Nearest takes none.
	From, Count int
	Reverse     bool // the last output comes first
	Filter      Filter
	// Vertical says which pass the weights are for. Those of the vertical pass are exactly Pillow's.
	// The horizontal pass saves half its multiplications with coarser ones, where the error of one
	// level cannot grow afterwards: that is, unless the filter has negative weights.
	Vertical bool
}

// Box is a stretch of an axis, as in Pillow's resize. The filter reaches past its ends.
type Box struct{ Start, Length float64 }

// Set computes the weights, in the memory that a has from earlier calls. A clip's frames all ask for the same.
func (a *Axis) Set(r Resize) {
	if r == a.of {
		return
	}
	a.of = Resize{} // In case of a panic.
	scale := cmp.Or(r.Box.Length, float64(r.In)) / float64(r.Out)
	stretch, radius := 1.0, 1.0
	if r.Filter == Bilinear || r.Filter == ExactBilinear || r.Filter == Bicubic {
		stretch = max(scale, 1)
	}
	if r.Filter == Bicubic || r.Filter == AliasedBicubic {
		radius = 2
	}
	support := float64(radius * stretch)
	if a.exact, a.shift = r.Vertical || radius > 1 || r.Filter == ExactBilinear, pillowBits; !a.exact {
		// No weight reaches 2/stretch, so this is the finest scale at which all fit 16 bits.
		a.shift = min(13+bits.Len(uint(stretch)), pillowBits)
	}
	a.span = int(math.Ceil(support + support))
	a.reset(r.Count, min(a.span, r.In))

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
			start = a.weigh(&r, r.Box.Start+float64((float64(x)+0.5)*scale), support, stretch)
		}
		a.store(i, start)
		first, end = min(first, start), max(end, start+len(a.working))
	}
	for i := range r.Count {
		a.start[i] -= int32(first)
	}
	for i := r.Count; i < len(a.start); i++ {
		a.start[i] = a.start[i-1] // A vector loop may read the inputs of neighbouring outputs with one load.
	}
	a.First, a.Len, a.of = first, end-first, r
}

func (a *Axis) reset(outputs, taps int) {
	outputs, a.used, a.taps = roundUp(outputs, outputGroup), taps, roundUp(taps, tapGroup)
	a.start, a.count = zeroed(a.start, outputs), zeroed(a.count, outputs)
	n := outputs * a.taps
	a.high, a.low, a.float = zeroed(a.high, n), zeroed(a.low, n), zeroed(a.float, n)
}

// weigh leaves one output's weights in a.working, and returns its first input.
func (a *Axis) weigh(r *Resize, center, support, stretch float64) int {
	low := int(math.Floor(center - support + 0.5))
	high := min(int(math.Floor(center+support+0.5)), low+a.span)
	start, end := max(low, 0), min(high, r.In)
	step := 1 / stretch
	distance := func(x int) float64 { return math.Abs(float64((float64(x) - center + 0.5) * step)) }
	if r.Filter != Bicubic && r.Filter != AliasedBicubic {
		working := a.working[:0]
		for x := start; x < end; x++ {
			working = append(working, 1-distance(x)) // No tap is further than 1 from the centre.
		}
		a.working = working
		return start
	}
	if r.Filter != AliasedBicubic { // which repeats the edge pixel, where the others leave taps out
		low, high = start, end
	}
	a.working = zeroed(a.working, end-start)
	for x := low; x < high; x++ {
		a.working[min(max(x, start), end-1)-start] += r.Filter.cubic(distance(x))
	}
	return start
}

func (f Filter) cubic(x float64) float64 {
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

// store normalizes a.working into output i.
func (a *Axis) store(i, start int) {
	n := len(a.working)
	a.start[i], a.count[i] = int32(start), int32(n)
	high, low, float := a.high[i*a.taps:][:n], a.low[i*a.taps:][:n], a.float[i*a.taps:][:n]
	total := 0.0
	for _, w := range a.working {
		total += w
	}
	one, sum, before := float64(int(1)<<a.shift), 0.0, 0
	for t, w := range a.working {
		w /= total
		float[t] = float32(w)
		if a.exact {
			fixed := int(float64(w*one) + math.Copysign(0.5, w))
			high[t], low[t] = int16(fixed>>lowBits), int16(fixed&(1<<lowBits-1))
			continue
		}
		// The running sum is what gets rounded, so that the weights add up to one and a flat image stays flat.
		sum += w
		rounded := int(float64(sum*one) + 0.5)
		low[t], before = int16(rounded-before), rounded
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
