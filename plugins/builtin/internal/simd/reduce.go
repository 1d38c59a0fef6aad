package simd

// lanes is the number of partial results that a reduction keeps. Element i goes to lane i%lanes, which
// fixes the order of summation.
const lanes = 32

// Sum adds up x. It is exact for up to two million values of a uint8 image.
func Sum(x []float32) float64 {
	var partial [lanes]float32
	for i := sumAVX2(&partial, x); i < len(x); i++ {
		partial[i%lanes] += x[i]
	}
	total := 0.0
	for _, p := range partial {
		total += float64(p)
	}
	return total
}

// Extremes widens the range from low to high until it holds all of x but its NaNs.
func Extremes(x []float32, low, high float32) (float32, float32) {
	var lows, highs [lanes]float32
	for i := range lanes {
		lows[i], highs[i] = low, high
	}
	for i := extremesAVX2(&lows, &highs, x); i < len(x); i++ {
		lows[i%lanes], highs[i%lanes] = smaller(x[i], lows[i%lanes]), larger(x[i], highs[i%lanes])
	}
	for i := range lanes {
		low, high = smaller(lows[i], low), larger(highs[i], high)
	}
	return low, high
}
