package simd

import (
	"math"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/portable"
)

const cosineSize = 32

// secants holds, at n/2+k, half the secant of (2k+1)π/2n, for each size n that the transform splits into.
var secants = func() (all [cosineSize]float32) {
	for half := 1; half < cosineSize; half *= 2 {
		for k := range half {
			_, cos := portable.Sincos(float64(float64(2*k+1)*math.Pi) / float64(4*half))
			all[half+k] = float32(0.5 / cos)
		}
	}
	return all
}()

// Cosine32 takes the unscaled DCT-II of n columns of 32 rows, by Lee's method.
func Cosine32(dst []float32, dstStride int, src []float32, srcStride, n int) {
	if n == 0 || vectorCosine32(dst, dstStride, src, srcStride, n) {
		return
	}
	var column, spare [cosineSize]float32
	for i := range n {
		for row := range column {
			column[row] = src[row*srcStride+i]
		}
		cosine(column[:], spare[:])
		for row, x := range column {
			dst[row*dstStride+i] = x
		}
	}
}

// cosine transforms x in place. The sums of mirrored values give the even frequencies, and their
// differences the odd ones.
func cosine(x, spare []float32) {
	half := len(x) / 2
	if half == 0 {
		return
	}
	even, odd := spare[:half], spare[half:]
	for k := range half {
		even[k], odd[k] = x[k]+x[len(x)-1-k], float32((x[k]-x[len(x)-1-k])*secants[half+k])
	}
	cosine(even, x[:half])
	cosine(odd, x[half:])
	for k := range half {
		if x[2*k], x[2*k+1] = even[k], odd[k]; k+1 < half {
			x[2*k+1] += odd[k+1]
		}
	}
}
