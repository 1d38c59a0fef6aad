//go:build cgo && (amd64 || arm64)

package pixel

/*
#cgo CFLAGS: -O2 -std=c11
#cgo noescape cedar_planes_to_rgb
#cgo nocallback cedar_planes_to_rgb
#include "vector.h"
*/
import "C"

import (
	"unsafe"

	"github.com/klauspost/cpuid/v2"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/lanes"
)

// Instructions names those that the vector loops use.
func Instructions() lanes.Set { return lanes.InUse }

func wide() C.bool { return lanes.InUse == lanes.AVX512 }

// Zen 4 works on a wide vector in two halves. By llvm-mca's model, the vertical pass is then faster with AVX2.
var isZen4 = cpuid.CPU.VendorID == cpuid.AMD && cpuid.CPU.Family == 0x19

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
	if lanes.InUse == lanes.None || src.Channels == 2 {
		return false
	}
	out, in, start := dst.base(Slack), src.base(a.Overread(src.Format)), (*C.int32_t)(&a.start[0])
	if src.DType == record.Uint8 {
		var high *C.int16_t
		if a.exact {
			high = (*C.int16_t)(&a.high[0])
		}
		C.cedar_horizontal_u8(out, C.size_t(dst.Stride), in, C.size_t(src.Stride), C.int(src.Height), C.int(dst.Width),
			C.int(src.Channels), start, high, (*C.int16_t)(&a.low[0]), C.int(a.taps), C.int(a.used), C.int(a.shift), wide())
	} else {
		C.cedar_horizontal_f32(out, C.size_t(dst.Stride), in, C.size_t(src.Stride), C.int(src.Height), C.int(dst.Width),
			C.int(src.Channels), start, (*C.float)(&a.float[0]), C.int(a.taps), C.int(a.used))
	}
	return true
}

func vectorVertical(dst, src View, a *Axis, from int, later Later) bool {
	if lanes.InUse == lanes.None || dst.Width*dst.Channels < 32 {
		return false
	}
	start, count := (*C.int32_t)(&a.start[from]), (*C.int32_t)(&a.count[from])
	if src.DType == record.Uint8 {
		C.cedar_vertical_u8(dst.base(0), C.size_t(dst.Stride), src.base(0), C.size_t(src.Stride), C.int(dst.Height),
			C.size_t(dst.RowSize()), start, count, (*C.int16_t)(&a.high[from*a.taps]), (*C.int16_t)(&a.low[from*a.taps]), C.int(a.taps),
			(*C.uint8_t)(unsafe.SliceData(later.Data)), C.size_t(later.Gap), wide() && C.bool(!isZen4))
	} else {
		C.cedar_vertical_f32(dst.base(0), C.size_t(dst.Stride), src.base(0), C.size_t(src.Stride), C.int(dst.Height),
			C.size_t(dst.RowSize()), start, count, (*C.float)(&a.float[from*a.taps]), C.int(a.taps))
	}
	return true
}

func vectorToFloat(dst, src []byte, in Format, norm *Norm, plane int) int {
	if lanes.InUse == lanes.None {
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
	if lanes.InUse == lanes.None || len(src) == 0 {
		return 0
	}
	var toBFloat C.int
	if dtype == record.BFloat16 {
		toBFloat = 1
	}
	return int(C.cedar_round(first(dst, len(src)/2), first(src, 1), C.size_t(len(src)/4), toBFloat))
}

func vectorSplit(dst, src []byte, f Format, plane int) int {
	if lanes.InUse == lanes.None || f.Channels != 3 {
		return 0
	}
	n := len(src) / 3
	return int(C.cedar_split_rgb8(first(dst, 2*plane+n), first(src, 1), C.size_t(n), C.size_t(plane)))
}

func vectorGray(dst, src []byte, in Format, copies int) int {
	if lanes.InUse == lanes.None || in.Channels != 3 || copies != 1 && copies != 3 {
		return 0
	}
	out := first(dst, len(src)/3*copies)
	return int(C.cedar_gray_rgb(out, first(src, 1), C.size_t(len(src)/in.Size()), isFloat(in), C.int(copies)))
}

func vectorMirror(dst, src View, flipY bool) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	in, stride := src.base(0), src.Stride
	if flipY {
		in, stride = src.Rows(src.Height-1, 1).base(0), -stride
	}
	return int(C.cedar_mirror(dst.base(0), C.size_t(dst.Stride), in, C.ptrdiff_t(stride), C.int(src.Height), C.size_t(src.Width), C.int(src.Size())))
}

// vectorToRGB converts the rows from y on, and returns which of dst's columns it has done.
func vectorToRGB(dst View, p *Planes, x, y int, rows []between) (from, to int) {
	from = x & p.ShiftX
	width := (dst.Width - from) &^ p.ShiftX
	if lanes.InUse == lanes.None || p.ShiftX > 1 || width < 16 {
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
