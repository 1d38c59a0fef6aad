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

// Inside reports whether all four pixels around the position lie in an image of this size.
func (l Line) Inside(width, height int) bool {
	x, y := l.Cell()
	return x >= 0 && y >= 0 && x < width-1 && y < height-1
}

// Lerp is the value a fraction t of the way from a to b.
func Lerp(a, b, t float32) float32 { return a + float32((b-a)*t) }

// Bilinear fills dst with the pixels along a line through src, which must stay Inside it.
func Bilinear[T uint8 | float32](dst []float32, src []T, width, channels int, l Line) {
	n, pitch := len(dst)/channels, width*channels
	if height := len(src) / pitch; n > 0 && (!l.Inside(width, height) || !l.Advance(n-1).Inside(width, height)) {
		panic("simd: the line leaves the image")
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
