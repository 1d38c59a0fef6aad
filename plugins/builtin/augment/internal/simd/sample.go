package simd

// One is a pixel's width in the fixed-point numbers of a Line.
const One = 1 << 32

// Line is a walk through an image: a position, with pixel centres at multiples of One, and a stride.
type Line struct{ X, Y, DX, DY int64 }

// Advance returns the line n strides later.
func (l Line) Advance(n int) Line {
	l.X, l.Y = l.X+int64(n)*l.DX, l.Y+int64(n)*l.DY
	return l
}

// Cell is the pixel above and left of the position.
func (l Line) Cell() (x, y int) { return int(l.X >> 32), int(l.Y >> 32) }

// Fraction is how far the position lies past its Cell.
func (l Line) Fraction() (x, y float32) { return fraction(l.X), fraction(l.Y) }

func fraction(v int64) float32 { return float32(float32(uint32(v)>>8) * (1.0 / (1 << 24))) }

// Clip returns which of the first n positions have their Cell in an image of this size. They are
// consecutive, from number from up to number to.
func (l Line) Clip(n, width, height int) (from, to int) {
	from, to = clipAxis(0, n, l.X, l.DX, width)
	from, to = clipAxis(from, to, l.Y, l.DY, height)
	if from >= to {
		return 0, 0
	}
	return from, to
}

func clipAxis(from, to int, start, stride int64, size int) (int, int) {
	end := int64(size) * One
	if stride < 0 {
		start, stride = end-1-start, -stride
	}
	// firstAt is the number of the first position that reaches the limit.
	firstAt := func(limit int64) int {
		switch {
		case start >= limit:
			return 0
		case stride == 0:
			return to
		}
		return int(min((limit-start-1)/stride+1, int64(to)))
	}
	return max(from, firstAt(0)), firstAt(end)
}

// Lerp is the value a fraction t of the way from a to b.
func Lerp(a, b, t float32) float32 { return a + float32((b-a)*t) }

// Bilinear fills dst with the pixels along a line through src, all of whose neighbours must lie in it.
func Bilinear[T uint8 | float32](dst []float32, src []T, width, channels int, l Line) {
	n, pitch := len(dst)/channels, width*channels
	if from, to := l.Clip(n, width-1, len(src)/pitch-1); to-from < n {
		panic("simd: the line leaves the image") // The vector routine checks no bounds.
	}
	done := 0
	if channels == 3 {
		done = bilinearAVX2(dst, src, pitch, l)
	}
	for i := done; i < n; i++ {
		at := l.Advance(i)
		x, y := at.Cell()
		fx, fy := at.Fraction()
		top := src[y*pitch+x*channels:]
		bottom := top[pitch:]
		for c := range channels {
			left := Lerp(float32(top[c]), float32(bottom[c]), fy)
			right := Lerp(float32(top[channels+c]), float32(bottom[channels+c]), fy)
			dst[i*channels+c] = Lerp(left, right, fx)
		}
	}
}
