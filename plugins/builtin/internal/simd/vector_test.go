//go:build cgo && (amd64 || arm64)

package simd

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/lanes"
)

// operands are what a function under test may read and write.
type operands struct {
	r, g, b, pixels []float32
	bytes           []uint8
	k               float32
	levels          Levels
}

func newOperands(seed uint64, n int) *operands {
	rng := rand.New(rand.NewPCG(seed, uint64(n)))
	o := &operands{k: rng.Float32() * 2, levels: Levels{Top: 1}, bytes: make([]uint8, 3*n)}
	if seed%2 == 0 {
		o.levels = Levels{255, true}
	}
	odd := []float32{0, float32(math.Copysign(0, -1)), 0.5, 1, 1.5, 255, -3, 1e20, float32(math.Inf(1)), float32(math.NaN())}
	for _, plane := range []*[]float32{&o.r, &o.g, &o.b, &o.pixels, &o.pixels, &o.pixels} {
		for range n {
			x := floorIf(o.levels.Whole, rng.Float32()*o.levels.Top)
			if seed%3 == 0 && rng.IntN(2) == 0 {
				x = odd[rng.IntN(len(odd))]
			}
			*plane = append(*plane, x)
		}
	}
	for i := range o.bytes {
		o.bytes[i] = uint8(rng.Uint32())
	}
	return o
}

func sameBits(a, b float32) bool {
	return math.Float32bits(a) == math.Float32bits(b) || math.IsNaN(float64(a)) && math.IsNaN(float64(b))
}

func (o *operands) equal(p *operands) bool {
	floats := func(o *operands) []float32 { return slices.Concat(o.r, o.g, o.b, o.pixels) }
	return slices.Equal(o.bytes, p.bytes) && slices.EqualFunc(floats(o), floats(p), sameBits)
}

func TestVectorRoutinesMatchGo(t *testing.T) {
	for name, f := range map[string]func(o *operands){
		"Widen":      func(o *operands) { Widen(o.pixels, o.bytes) },
		"Narrow":     func(o *operands) { Narrow(o.bytes, o.pixels) },
		"SplitBytes": func(o *operands) { SplitBytes(o.r, o.g, o.b, o.bytes) },
		"JoinBytes":  func(o *operands) { JoinBytes(o.bytes, o.r, o.g, o.b) },
		"Split":      func(o *operands) { Split(o.r, o.g, o.b, o.pixels) },
		"Join":       func(o *operands) { Join(o.pixels, o.r, o.g, o.b) },
		"Scale":      func(o *operands) { Scale(o.r, o.k, 0.3-o.k, o.levels) },
		"Stretch":    func(o *operands) { Stretch(o.r, 0.1, o.k, o.levels) },
		"Solarize":   func(o *operands) { Solarize(o.r, o.g[0], o.levels) },
		"Luma":       func(o *operands) { Luma(o.r, o.r, o.g, o.b, o.levels) },
		"Saturate":   func(o *operands) { Saturate(o.r, o.g, o.b, o.k, 1-o.k, o.levels) },
		"TurnHue":    func(o *operands) { TurnHue(o.r, o.g, o.b, 3*o.k-3) },
		"Mix":        func(o *operands) { Mix(o.r, o.r, o.g, o.k, 1-o.k) },
		"Sum":        func(o *operands) { o.r[0] = float32(Sum(o.pixels)) },
		"Extremes":   func(o *operands) { o.r[0], o.g[0] = Extremes(o.pixels, 1e30, -1e30) },
		"Soften":     func(o *operands) { Soften(o.r, o.g, o.k-1, o.levels) },
		"Convolve": func(o *operands) {
			Convolve(o.r, o.pixels, []Tap{{1, 1, o.k}, {0, 2, 0.3}, {2 * len(o.r), len(o.r), 0.07}})
		},
		"Blend":      func(o *operands) { Blend(o.r, o.g, o.r, o.k) },
		"PillowLuma": func(o *operands) { PillowLuma(o.r, o.r, o.g, o.b) },
		"ShiftHue": func(o *operands) {
			SplitBytes(o.r, o.g, o.b, o.bytes)
			o.g[0], o.b[0] = o.r[0], o.r[0]
			ShiftHue(o.r, o.g, o.b, uint8(127*o.k))
		},
		"Box": func(o *operands) {
			n := len(o.r)
			Box(o.bytes[:n], o.bytes[n:], []int{0, n / 2, n / 3, 1, n}, 5_000_000, 888_608)
		},
	} {
		for seed := range uint64(12) {
			for _, n := range []int{1, 7, 8, 9, 31, 32, 47, 64, 333} {
				var widest *operands
				for set := range lanes.Each() {
					o := newOperands(seed, n)
					f(o)
					if widest = cmp.Or(widest, o); !o.equal(widest) {
						t.Fatalf("%s differs with the instructions %q, on %d pixels with seed %d", name, set, n, seed)
					}
				}
			}
		}
	}
}
