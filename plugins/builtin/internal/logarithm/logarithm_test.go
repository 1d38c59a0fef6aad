package logarithm

import (
	"math"
	"math/rand/v2"
	"testing"
)

// numbers has every size of number above -1, up to 2 to the power of largest.
func numbers(largest int) []float64 {
	rng := rand.New(rand.NewPCG(1, 2))
	all := []float64{0, math.Copysign(0, -1), 1, math.NaN(), math.Inf(1), math.MaxFloat32, 1e-42, -1 + 0x1p-24}
	for i := range 20000 {
		all = append(all, float64(i), rng.Float64()*3-0.999, math.Ldexp(rng.Float64(), rng.IntN(2*largest)-largest), -math.Ldexp(rng.Float64(), -1-rng.IntN(60)))
	}
	return all
}

func check[T float32 | float64](t *testing.T, onePlus func(dst, src []T) int, largest int, unit float64) {
	var src []T
	for _, x := range numbers(largest) {
		src = append(src, T(x))
	}
	dst := make([]T, len(src))
	if done := onePlus(dst, src); done != len(src) {
		t.Fatalf("it stopped at %v", src[done])
	}
	for i, x := range src {
		got, want := float64(dst[i]), math.Log1p(float64(x))
		if got != want && !(math.IsNaN(got) && math.IsNaN(want)) && !(math.Abs(got-want) <= 2*unit*math.Abs(want)) {
			t.Fatalf("log1p(%v) = %v, want %v", x, got, want)
		}
		// One number alone never takes the vector loop.
		var alone [1]T
		if onePlus(alone[:], src[i:i+1]); math.Float64bits(float64(alone[0])) != math.Float64bits(got) {
			t.Fatalf("log1p(%v) is %v alone, but %v among others", x, alone[0], got)
		}
	}
	for _, at := range []int{50, 17, 0} {
		if src[at] = -1; onePlus(dst, src) != at {
			t.Errorf("it did not stop at the -1 in place %d", at)
		}
	}
}

func TestFloat32(t *testing.T) { check(t, OnePlus32, 127, 0x1p-23) }
func TestFloat64(t *testing.T) { check(t, OnePlus64, 1023, 0x1p-52) }
