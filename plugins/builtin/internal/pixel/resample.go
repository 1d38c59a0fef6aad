package pixel

import "github.com/cedar-engine/cedar-engine/core/record"

// Slack is how many bytes Horizontal may overwrite after each row that it makes.
const Slack = 64

// Overread is how many bytes Horizontal may read after a row of its input. They do not affect the result.
func (a *Axis) Overread(f Format) int { return a.taps*f.Size() + 64 }

// Horizontal resizes each row of src, which holds the inputs of a, into dst.
func Horizontal(dst, src View, a *Axis) {
	if vectorHorizontal(dst, src, a) {
		return
	}
	n := src.Channels
	for y := range src.Height {
		out, in := dst.Row(y), src.Row(y)
		for x := range dst.Width {
			for c := range n {
				a.sum(src.DType, out, x*n+c, in, int(a.start[x])*n+c, n, x)
			}
		}
	}
}

// Later is where Vertical's rows are about to go as floats: three equal stretches that start Gap bytes apart. Writing
// them waits for memory, and Vertical does not, so it fetches their cache lines as it works. It may be zero.
type Later struct {
	Data []byte
	Gap  int
}

// Vertical computes the rows of dst, which are the outputs of a from number from on. The rows of
// src are the inputs of a.
func Vertical(dst, src View, a *Axis, from int, later Later) {
	if vectorVertical(dst, src, a, from, later) {
		return
	}
	stride := src.Stride / src.DType.Size()
	for y := range dst.Height {
		out := dst.Row(y)
		for i := range dst.Width * dst.Channels {
			a.sum(src.DType, out, i, src.Data, int(a.start[from+y])*stride+i, stride, from+y)
		}
	}
}

// sum sets element to of out to the weighted sum of the elements of in at from, from+step and so on.
func (a *Axis) sum(dtype record.DType, out []byte, to int, in []byte, from, step, output int) {
	first, n := output*a.taps, int(a.count[output])
	if dtype == record.Uint8 {
		sum := int32(1) << (a.shift - 1)
		for t, w := range a.low[first : first+n] {
			sum += (int32(a.high[first+t])<<lowBits + int32(w)) * int32(in[from+t*step])
		}
		out[to] = uint8(min(max(sum>>a.shift, 0), 255))
		return
	}
	values, sum := floats(in), float32(0)
	for t, w := range a.float[first : first+n] {
		if w != 0 { // An infinity with no weight must not become a NaN.
			sum += float32(w * values[from+t*step])
		}
	}
	floats(out)[to] = sum
}
