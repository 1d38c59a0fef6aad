package simd

import "math"

// The functions in this file round as Pillow does. They take the levels of a uint8 image.

var byteLevels = Levels{Top: 255, Whole: true}

// Blend sets dst to base + factor*(x - base). dst may be either.
func Blend(dst, base, x []float32, factor float32) {
	base, x = base[:len(dst)], x[:len(dst)]
	for i := vectorBlend(dst, base, x, factor); i < len(dst); i++ {
		dst[i] = byteLevels.fit(base[i] + float32((x[i]-base[i])*factor))
	}
}

// PillowLuma is Luma. Its sums stay below 2**24, and so are exact.
func PillowLuma(dst, r, g, b []float32) {
	dst, g, b = dst[:len(r)], g[:len(r)], b[:len(r)]
	for i := vectorPillowLuma(dst, r, g, b); i < len(r); i++ {
		dst[i] = floorIf(true, (float32(r[i]*19595)+float32(g[i]*38470)+float32(b[i]*7471)+1<<15)*(1.0/(1<<16)))
	}
}

// ShiftHue takes each pixel to 8-bit hue, saturation and value, adds shift to the hue, and takes it back.
func ShiftHue(r, g, b []float32, shift uint8) {
	g, b = g[:len(r)], b[:len(r)]
	for i := vectorShiftHue(r, g, b, shift); i < len(r); i++ {
		high, low := max(r[i], g[i], b[i]), min(r[i], g[i], b[i])
		if high != low {
			hue := hueOf(r[i], g[i], b[i], high, high-low) + shift
			saturation := uint8(float64((high-low)/high) * 255)
			r[i], g[i], b[i] = fromHSV(hue, saturation, high)
		}
	}
}

func hueOf(r, g, b, high, spread float32) uint8 {
	below := func(x float32) float64 { return float64((high - x) / spread) }
	sixths := 4 + below(g) - below(r)
	switch high {
	case r:
		sixths = below(b) - below(g)
	case g:
		sixths = 2 + below(r) - below(b)
	}
	turns := float64(float32(sixths))/6 + 1
	return uint8(float64(float32(turns-math.Floor(turns))) * 255)
}

func fromHSV(hue, saturation uint8, high float32) (r, g, b float32) {
	sixths := float64(hue) * 6 / 255
	sector := math.Floor(sixths)
	past, s := float32(sixths-sector), float32(saturation)/255
	dimmed := func(by float64) float32 { return float32(math.Floor(float64(float64(high)*(1-by)) + 0.5)) }
	low, middle := dimmed(float64(s)), dimmed(float64(s*past))
	if int(sector)%2 == 0 {
		middle = dimmed(float64(float64(s) * (1 - float64(past))))
	}
	levels := [...]float32{high, middle, low, low, middle, high}
	at := int(sector)
	return levels[at%6], levels[(at+4)%6], levels[(at+2)%6]
}

// Box sets dst to a weighted sum of the runs of src that have the given starts. The first and the last
// have the weight outer and the others inner, in units of 2**-24.
func Box(dst, src []uint8, starts []int, inner, outer uint32) {
	for _, start := range starts {
		_ = src[start:][:len(dst)] // The vector routine checks no bounds.
	}
	last := len(starts) - 1
	for i := vectorBox(dst, src, starts, inner, outer); i < len(dst); i++ {
		sum := uint32(0)
		for _, start := range starts[1:last] {
			sum += uint32(src[start+i])
		}
		ends := uint32(src[starts[0]+i]) + uint32(src[starts[last]+i])
		dst[i] = uint8((sum*inner + ends*outer + 1<<23) >> 24)
	}
}
