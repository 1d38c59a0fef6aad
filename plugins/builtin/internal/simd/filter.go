package simd

// Tap is two runs of a source, given by their starts, that share a weight in a symmetric filter.
type Tap struct {
	A, B   int
	Weight float32
}

// Convolve sets dst to the weighted sum of runs of src, which it must not overlap. The first tap is the
// filter's centre, whose B is not used.
func Convolve(dst, src []float32, taps []Tap) {
	for _, t := range taps {
		_, _ = src[t.A:][:len(dst)], src[t.B:][:len(dst)] // The vector routine checks no bounds.
	}
	if vectorConvolve(dst, src, taps) {
		return
	}
	for i, x := range src[taps[0].A:][:len(dst)] {
		dst[i] = x * taps[0].Weight
	}
	for _, t := range taps[1:] {
		a, b := src[t.A:][:len(dst)], src[t.B:][:len(dst)]
		for i := range dst {
			dst[i] += float32((a[i] + b[i]) * t.Weight)
		}
	}
}

// Soften moves x towards a smoothed copy of itself, or away if amount is negative. box holds the sums of
// each value's 3x3 neighbourhood, and receives the result.
func Soften(box, x []float32, amount float32, l Levels) {
	x = x[:len(box)]
	for i := vectorSoften(box, x, amount, l); i < len(box); i++ {
		smooth := float32((box[i] + float32(x[i]*4)) * (1.0 / 13))
		if l.Whole {
			smooth = round(smooth)
		}
		box[i] = l.fit(x[i] + float32((smooth-x[i])*amount))
	}
}
