// Package simd holds the inner loops of the augmentations.
//
// Each function is plain Go that first lets a vector routine do as much of the work as it can. Both give
// the same bits, so every product that is added to something is converted explicitly, which forbids a
// fused multiply-add. A uint8 image is worked on as floats from 0 to 255.
package simd

// Widen converts bytes to floats.
func Widen(dst []float32, src []uint8) {
	dst = dst[:len(src)]
	for i := vectorWiden(dst, src); i < len(src); i++ {
		dst[i] = float32(src[i])
	}
}

// Narrow converts floats to bytes, as Byte does.
func Narrow(dst []uint8, src []float32) {
	dst = dst[:len(src)]
	for i := vectorNarrow(dst, src); i < len(src); i++ {
		dst[i] = Byte(src[i])
	}
}

// Byte is the byte nearest to x, the even one in a tie.
func Byte(x float32) uint8 { return uint8(round(clamp(x, 0, 255))) }

// SplitBytes converts interleaved pixels to three planes.
func SplitBytes(r, g, b []float32, src []uint8) {
	g, b, src = g[:len(r)], b[:len(r)], src[:3*len(r)]
	for i := vectorSplitBytes(r, g, b, src); i < len(r); i++ {
		r[i], g[i], b[i] = float32(src[3*i]), float32(src[3*i+1]), float32(src[3*i+2])
	}
}

// JoinBytes undoes SplitBytes.
func JoinBytes(dst []uint8, r, g, b []float32) {
	g, b, dst = g[:len(r)], b[:len(r)], dst[:3*len(r)]
	for i := vectorJoinBytes(dst, r, g, b); i < len(r); i++ {
		dst[3*i], dst[3*i+1], dst[3*i+2] = Byte(r[i]), Byte(g[i]), Byte(b[i])
	}
}

// Split copies interleaved pixels to three planes.
func Split(r, g, b, src []float32) {
	g, b, src = g[:len(r)], b[:len(r)], src[:3*len(r)]
	for i := vectorSplit(r, g, b, src); i < len(r); i++ {
		r[i], g[i], b[i] = src[3*i], src[3*i+1], src[3*i+2]
	}
}

// Join undoes Split.
func Join(dst, r, g, b []float32) {
	g, b, dst = g[:len(r)], b[:len(r)], dst[:3*len(r)]
	for i := vectorJoin(dst, r, g, b); i < len(r); i++ {
		dst[3*i], dst[3*i+1], dst[3*i+2] = r[i], g[i], b[i]
	}
}
