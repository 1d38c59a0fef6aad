//go:build cgo

package pixel

/*
#cgo noescape cedar_locate
#cgo nocallback cedar_locate
#include "vector.h"
*/
import "C"

import (
	"math"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/lanes"
)

// vectorWarps reports whether the warps have vector loops, which are written for AVX2 alone.
func vectorWarps() bool { return lanes.InUse != lanes.None }

func vectorLocate(p *positions, x, y ramp, depth *ramp) int {
	if !vectorWarps() {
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
	if !vectorWarps() || len(xs) < 4 || src.Stride > math.MaxUint32 || s.filter != Nearest && src.Channels%2 == 0 {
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
