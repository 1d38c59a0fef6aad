package simd

// partials is the number of partial results that a reduction keeps. Element i goes to lane i%partials, which
// fixes the order of summation.
const partials = 32

// Sum adds up x. It is exact for up to two million values of a uint8 image.
func Sum(x []float32) float64 {
	var partial [partials]float32
	for i := vectorSum(&partial, x); i < len(x); i++ {
		partial[i%partials] += x[i]
	}
	total := 0.0
	for _, p := range partial {
		total += float64(p)
	}
	return total
}

// Extremes widens the range from low to high until it holds all of x but its NaNs.
func Extremes(x []float32, low, high float32) (float32, float32) {
	var lows, highs [partials]float32
	for i := range partials {
		lows[i], highs[i] = low, high
	}
	for i := vectorExtremes(&lows, &highs, x); i < len(x); i++ {
		lows[i%partials], highs[i%partials] = smaller(x[i], lows[i%partials]), larger(x[i], highs[i%partials])
	}
	for i := range partials {
		low, high = smaller(lows[i], low), larger(highs[i], high)
	}
	return low, high
}
