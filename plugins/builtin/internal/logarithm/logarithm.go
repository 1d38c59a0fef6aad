// Package logarithm computes log(1 + x) of many numbers, with the same bits on every CPU. Each loop is
// written in Go, and has an AVX2 twin. A conversion around a product forbids the compiler to fuse it
// with an addition.
//
// With 1 + x = m * 2**e and m near 1, log m is twice the inverse hyperbolic tangent of (m-1) / (m+1), whose
// series converges fast. What rounding took from 1 + x is added back, so small x keep their precision.
package logarithm

import "math"

// The high parts of log 2 have few enough bits that their products with any exponent are exact.
const (
	high32, low32 = 0x1.62ep-1, math.Ln2 - 0x1.62ep-1
	high64, low64 = 0x1.62e42feep-1, math.Ln2 - 0x1.62e42feep-1
)

// series holds the series' coefficients from the highest down, without the first.
var series = [...]float64{2.0 / 21, 2.0 / 19, 2.0 / 17, 2.0 / 15, 2.0 / 13, 2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3}

// terms32 is how many of them a float32 needs.
const terms32 = 4

// OnePlus32 sets dst[i] to log(1 + src[i]), to within 2 units in the last place. NaN and infinity stay as
// they are. It stops at a number of -1 or less, and returns how many it did.
func OnePlus32(dst, src []float32) int {
	const rootHalf = 0x3f3504f3
	for i := vector32(dst, src); i < len(src); i++ {
		x := src[i]
		if x <= -1 {
			return i
		}
		bits := int32(math.Float32bits(1 + x))
		e := (bits - rootHalf) >> 23
		m := math.Float32frombits(uint32(bits - e<<23))
		if dst[i] = x; x <= math.MaxFloat32 {
			dst[i] = combine(x, m, float32(e), high32, low32, series[len(series)-terms32:])
		}
	}
	return len(src)
}

// OnePlus64 is OnePlus32 for float64.
func OnePlus64(dst, src []float64) int {
	const rootHalf = 0x3fe6a09e00000000
	for i := vector64(dst, src); i < len(src); i++ {
		x := src[i]
		if x <= -1 {
			return i
		}
		bits := int64(math.Float64bits(1 + x))
		e := (bits - rootHalf) >> 52
		m := math.Float64frombits(uint64(bits - e<<52))
		if dst[i] = x; x <= math.MaxFloat64 {
			dst[i] = combine(x, m, float64(e), high64, low64, series[:])
		}
	}
	return len(src)
}

//nolint:unconvert // A conversion rounds, which keeps the compiler from fusing a multiply and an add.
func combine[T float32 | float64](x, m, e, high, low T, coefficients []float64) T {
	u, f := 1+x, m-1
	lost := (x - (u - 1)) / u
	s := f / (m + 1)
	z := T(s * s)
	var rest T
	for _, c := range coefficients {
		rest = T(z * (rest + T(c)))
	}
	return T(e*high) + (f - (T(s*(f-rest)) - (T(e*low) + lost)))
}
