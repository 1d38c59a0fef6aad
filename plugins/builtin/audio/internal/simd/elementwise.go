package simd

import "math"

// Power writes the squared magnitudes of n complex numbers to each of the rows of dst. Row i has
// its real parts in row 2i of src, and its imaginary parts in the next.
func Power(dst []float32, dstStride int, src []float32, srcStride, rows, n int) {
	if n == 0 || vectorPower(dst, dstStride, src, srcStride, rows, n) {
		return
	}
	for row := range rows {
		re, im := src[2*row*srcStride:], src[(2*row+1)*srcStride:]
		for i := range n {
			dst[row*dstStride+i] = float32(re[i]*re[i]) + float32(im[i]*im[i])
		}
	}
}

// Interpolate sets dst[i] to the value that lies share[i] of the way from |src[at[i]]| to the
// magnitude of its successor, where zeros follow src. The positions rise, and are not negative.
func Interpolate(dst, src []float32, at []int32, share []float32) {
	magnitude := func(i int32) float32 {
		if int(i) >= len(src) {
			return 0
		}
		return math.Float32frombits(math.Float32bits(src[i]) &^ (1 << 31))
	}
	for i := vectorInterpolate(dst, src, at, share); i < len(dst); i++ {
		dst[i] = float32(share[i]*magnitude(at[i]+1)) + float32((1-share[i])*magnitude(at[i]))
	}
}

// Log10 replaces each x by the decimal logarithm of the greater of x and floor, which is a positive
// normal number. It returns the greatest result.
func Log10(x []float32, floor float32) float32 {
	const rootHalf = 0x3f3504f3
	done, peak := vectorLog10(x, floor)
	for i, v := range x[done:] {
		// With v = m * 2**e and m near 1, log m is twice the inverse hyperbolic tangent of s.
		bits := int32(math.Float32bits(greater(v, floor)))
		e := (bits - rootHalf) >> 23
		m := math.Float32frombits(uint32(bits - e<<23))
		s := (m - 1) / (m + 1)
		z := float32(s * s)
		sum := float32(z*0.12408414) + 0.17371779
		sum = float32(z*sum) + 0.28952965
		sum = float32(z*sum) + 0.86858896
		x[done+i] = float32(s*sum) + float32(float32(e)*0.30103)
		peak = greater(x[done+i], peak)
	}
	return peak
}

// Rescale replaces each x by (max(x, floor) + shift) * scale.
func Rescale(x []float32, floor, shift, scale float32) {
	for i := vectorRescale(x, floor, shift, scale); i < len(x); i++ {
		x[i] = (greater(x[i], floor) + shift) * scale
	}
}

// greater gives b if a is NaN, as the vector instruction does.
func greater(a, b float32) float32 {
	if a > b {
		return a
	}
	return b
}
