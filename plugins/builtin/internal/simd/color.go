package simd

// Levels is the values that a channel can take: from 0 to Top, and only integers if Whole.
type Levels struct {
	Top   float32
	Whole bool
}

func (l Levels) fit(x float32) float32 { return floorIf(l.Whole, clamp(x, 0, l.Top)) }

// Scale sets x to x*gain + offset.
func Scale(x []float32, gain, offset float32, l Levels) {
	for i := vectorScale(x, gain, offset, l); i < len(x); i++ {
		x[i] = l.fit(float32(x[i]*gain) + offset)
	}
}

// Stretch sets x to (x - low) / width.
func Stretch(x []float32, low, width float32, l Levels) {
	for i := vectorStretch(x, low, width, l); i < len(x); i++ {
		x[i] = l.fit((x[i] - low) / width)
	}
}

// Solarize inverts the values that reach the threshold.
func Solarize(x []float32, threshold float32, l Levels) {
	for i := vectorSolarize(x, threshold, l); i < len(x); i++ {
		if x[i] >= threshold {
			x[i] = l.Top - x[i]
		}
	}
}

func luma(r, g, b float32, l Levels) float32 {
	return floorIf(l.Whole, float32(r*0.2989)+float32(g*0.587)+float32(b*0.114))
}

// Luma writes each pixel's grey level to dst, which may be one of the planes.
func Luma(dst, r, g, b []float32, l Levels) {
	dst, g, b = dst[:len(r)], g[:len(r)], b[:len(r)]
	for i := vectorLuma(dst, r, g, b, l); i < len(r); i++ {
		dst[i] = luma(r[i], g[i], b[i], l)
	}
}

// Saturate sets each channel to channel*gain + grey*rest.
func Saturate(r, g, b []float32, gain, rest float32, l Levels) {
	g, b = g[:len(r)], b[:len(r)]
	for i := vectorSaturate(r, g, b, gain, rest, l); i < len(r); i++ {
		grey := float32(luma(r[i], g[i], b[i], l) * rest)
		r[i], g[i], b[i] = l.fit(float32(r[i]*gain)+grey), l.fit(float32(g[i]*gain)+grey), l.fit(float32(b[i]*gain)+grey)
	}
}

// TurnHue turns the hue by up to 3 sixths of the circle either way.
//
// A turn keeps a pixel's largest and smallest channel. Measured in units of their difference, each
// channel is a clipped triangle wave of the hue, so neither HSV nor a division is needed.
func TurnHue(r, g, b []float32, sixths float32) {
	g, b = g[:len(r)], b[:len(r)]
	for i := vectorTurnHue(r, g, b, sixths); i < len(r); i++ {
		high, low := larger(larger(r[i], g[i]), b[i]), smaller(smaller(r[i], g[i]), b[i])
		one := high - low
		two := one + one
		four := two + two
		six := four + two
		hue := r[i] - g[i] + four
		switch high {
		case r[i]:
			hue = g[i] - b[i]
		case g[i]:
			hue = b[i] - r[i] + two
		}
		hue += float32(sixths * one)
		if hue < 0 {
			hue += six
		} else if hue > six {
			hue -= six
		}
		peak := high + one
		r[i] = clamp(abs(hue-(two+one))+(low-one), low, high)
		g[i] = clamp(peak-abs(hue-two), low, high)
		b[i] = clamp(peak-abs(hue-four), low, high)
	}
}

// Mix sets dst to a*weightA + b*weightB. dst may be a or b.
func Mix(dst, a, b []float32, weightA, weightB float32) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := vectorMix(dst, a, b, weightA, weightB); i < len(dst); i++ {
		dst[i] = float32(a[i]*weightA) + float32(b[i]*weightB)
	}
}
