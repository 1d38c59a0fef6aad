//go:build cgo

package pixel

/*
#cgo CFLAGS: -O2
#cgo noescape cedar_locate
#cgo nocallback cedar_locate
#cgo noescape cedar_planes_to_rgb
#cgo nocallback cedar_planes_to_rgb
#include "vector.h"
*/
import "C"

import (
	"math"

	"golang.org/x/sys/cpu"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// useAVX2 is a variable so that tests can run the twins.
var useAVX2 = cpu.X86.HasAVX2

// UsesAVX2 reports whether the vector loops are in use.
func UsesAVX2() bool { return useAVX2 }

// first points to the first of n bytes, and checks that they are there.
func first(data []byte, n int) *C.uint8_t { return (*C.uint8_t)(&data[:n][0]) }

// base points to the view's first pixel, and checks that extra bytes follow its last.
func (v View) base(extra int) *C.uint8_t { return first(v.Data, len(v.Bytes())+extra) }

func isFloat(f Format) C.int {
	if f.DType == record.Float32 {
		return 1
	}
	return 0
}

func vectorHorizontal(dst, src View, a *Axis) bool {
	if !useAVX2 || src.Channels == 2 {
		return false
	}
	out, in, start := dst.base(Slack), src.base(a.Overread(src.Format)), (*C.int32_t)(&a.start[0])
	if src.DType == record.Uint8 {
		var high *C.int16_t
		if a.exact {
			high = (*C.int16_t)(&a.high[0])
		}
		C.cedar_horizontal_u8(out, C.size_t(dst.Stride), in, C.size_t(src.Stride), C.int(src.Height), C.int(dst.Width),
			C.int(src.Channels), start, high, (*C.int16_t)(&a.low[0]), C.int(a.taps), C.int(a.used), C.int(a.shift))
	} else {
		C.cedar_horizontal_f32(out, C.size_t(dst.Stride), in, C.size_t(src.Stride), C.int(src.Height), C.int(dst.Width),
			C.int(src.Channels), start, (*C.float)(&a.float[0]), C.int(a.taps), C.int(a.used))
	}
	return true
}

func vectorVertical(dst, src View, a *Axis, from int) bool {
	if !useAVX2 || dst.Width*dst.Channels < 32 {
		return false
	}
	start, count := (*C.int32_t)(&a.start[from]), (*C.int32_t)(&a.count[from])
	if src.DType == record.Uint8 {
		C.cedar_vertical_u8(dst.base(0), C.size_t(dst.Stride), src.base(0), C.size_t(src.Stride), C.int(dst.Height),
			C.size_t(dst.RowSize()), start, count, (*C.int16_t)(&a.high[from*a.taps]), (*C.int16_t)(&a.low[from*a.taps]), C.int(a.taps))
	} else {
		C.cedar_vertical_f32(dst.base(0), C.size_t(dst.Stride), src.base(0), C.size_t(src.Stride), C.int(dst.Height),
			C.size_t(dst.RowSize()), start, count, (*C.float)(&a.float[from*a.taps]), C.int(a.taps))
	}
	return true
}

func vectorToFloat(dst, src []byte, in Format, norm *Norm, plane int) int {
	if !useAVX2 {
		return 0
	}
	var meanThenStd *C.float
	if norm != nil {
		meanThenStd = (*C.float)(&norm.Mean[0])
	}
	n := len(src) / in.Size()
	out := first(dst, 4*(n+(in.Channels-1)*max(plane, n)))
	return int(C.cedar_to_float(out, first(src, 1), C.size_t(n), C.int(in.Channels), isFloat(in), meanThenStd, C.size_t(plane)))
}

func vectorRound(dst, src []byte, dtype record.DType) int {
	if !useAVX2 || len(src) == 0 {
		return 0
	}
	var toBFloat C.int
	if dtype == record.BFloat16 {
		toBFloat = 1
	}
	return int(C.cedar_round(first(dst, len(src)/2), first(src, 1), C.size_t(len(src)/4), toBFloat))
}

func vectorSplit(dst, src []byte, f Format, plane int) int {
	if !useAVX2 || f.Channels != 3 {
		return 0
	}
	n := len(src) / 3
	return int(C.cedar_split_rgb8(first(dst, 2*plane+n), first(src, 1), C.size_t(n), C.size_t(plane)))
}

func vectorGray(dst, src []byte, in Format, copies int) int {
	if !useAVX2 || in.Channels != 3 || copies != 1 && copies != 3 {
		return 0
	}
	out := first(dst, len(src)/3*copies)
	return int(C.cedar_gray_rgb(out, first(src, 1), C.size_t(len(src)/in.Size()), isFloat(in), C.int(copies)))
}

func vectorMirror(dst, src View, flipY bool) int {
	if !useAVX2 {
		return 0
	}
	in, stride := src.base(0), src.Stride
	if flipY {
		in, stride = src.Rows(src.Height-1, 1).base(0), -stride
	}
	return int(C.cedar_mirror(dst.base(0), C.size_t(dst.Stride), in, C.ptrdiff_t(stride), C.int(src.Height), C.size_t(src.Width), C.int(src.Size())))
}

func vectorLocate(p *positions, x, y ramp, depth *ramp) int {
	if !useAVX2 {
		return 0
	}
	ramps, divide := [3]ramp{x, y}, C.int(0)
	if depth != nil {
		ramps[2], divide = *depth, 1
	}
	return int(C.cedar_locate((*C.double)(&p.xs[0]), (*C.double)(&p.ys[0]), C.size_t(len(p.xs)), (*C.double)(&ramps[0].step), divide))
}

func vectorSample(dst []byte, s *sampler, xs, ys []float64) int {
	src := &s.src
	if !useAVX2 || len(xs) < 4 || src.Stride > math.MaxUint32 || s.filter != Nearest && src.Channels%2 == 0 {
		return 0
	}
	m := C.cedar_image{stride: C.size_t(src.Stride), width: C.int(src.Width), height: C.int(src.Height), pixel_size: C.int(src.Size())}
	out, in, outside := first(dst, len(xs)*src.Size()), src.base(0), first(s.outside, src.Size())
	x, y, n := (*C.double)(&xs[0]), (*C.double)(&ys[:len(xs)][0]), C.size_t(len(xs))
	switch {
	case s.filter == Nearest:
		return int(C.cedar_sample_nearest(out, in, m, outside, x, y, n))
	case !s.pillow:
		return int(C.cedar_sample_tensor(out, in, m, outside, x, y, n))
	case s.filter == Bicubic:
		return int(C.cedar_sample_pillow(out, in, m, outside, x, y, n, 1))
	}
	return int(C.cedar_sample_pillow(out, in, m, outside, x, y, n, 0))
}

// vectorWalk fills dst from positions that all lie inside the image.
func vectorWalk(dst []byte, s *sampler, w walk) bool {
	src := &s.src
	m := C.cedar_image{stride: C.size_t(src.Stride), pixel_size: C.int(src.Size())}
	out, n := first(dst, len(dst)), C.size_t(len(dst)/src.Size())
	steps := C.cedar_walk{x: C.int64_t(w.x), y: C.int64_t(w.y), dx: C.int64_t(w.dx), dy: C.int64_t(w.dy)}
	if s.filter == Nearest {
		return C.cedar_walk_nearest(out, src.base(0), m, steps, n) != 0
	}
	C.cedar_walk_rgb(out, src.base(0), m, steps, n)
	return true
}

// vectorToRGB converts the rows from y on, and returns which of dst's columns it has done.
func vectorToRGB(dst View, p *Planes, x, y int, rows []between) (from, to int) {
	from = x & p.ShiftX
	width := (dst.Width - from) &^ p.ShiftX
	if !useAVX2 || p.ShiftX > 1 || width < 16 {
		return 0, 0
	}
	m := C.cedar_planes{dst_stride: C.size_t(dst.Stride), width: C.size_t(width), rows: C.int(len(rows)), depth: C.int(p.Depth), halved: C.int(p.ShiftX)}
	for i := range m.color {
		m.color[i] = C.int16_t(p.Color[i/4][i%4])
	}
	size := (p.Depth + 7) / 8
	var in [3]*C.uint8_t
	for i, stride := range p.Strides {
		top, last, shift := y, len(rows)-1, 0
		if i > 0 {
			top, last, shift = 0, int(rows[len(rows)-1].second), p.ShiftX
		}
		m.strides[i] = C.size_t(stride)
		in[i] = first(p.Data[i][top*stride+(x+from)>>shift*size:], last*stride+width>>shift*size)
	}
	C.cedar_planes_to_rgb(dst.Sub(Rect{from, 0, width, len(rows)}).base(0), in[0], in[1], in[2], m, (*C.int32_t)(&rows[0].first))
	return from, from + width
}
