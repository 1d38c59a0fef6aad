//go:build cgo && (amd64 || arm64)

package simd

/*
// In a strict ISO mode GCC fuses no multiply-add, whatever CPU it compiles for.
#cgo CFLAGS: -O3 -std=c11

// These let callers keep small arrays on the stack.
#cgo noescape aug_sum
#cgo nocallback aug_sum
#cgo noescape aug_extremes
#cgo nocallback aug_extremes
#cgo noescape aug_convolve
#cgo nocallback aug_convolve

#include "vector.h"
*/
import "C"

import (
	"unsafe"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/lanes"
)

func floats(x []float32) *C.float { return (*C.float)(unsafe.SliceData(x)) }
func bytes(x []uint8) *C.uint8_t  { return (*C.uint8_t)(unsafe.SliceData(x)) }
func count[T any](x []T) C.long   { return C.long(len(x)) }

func (l Levels) c() C.aug_levels { return C.aug_levels{top: C.float(l.Top), whole: C.bool(l.Whole)} }

func vectorWiden(dst []float32, src []uint8) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_widen(floats(dst), bytes(src), count(src)))
}

func vectorNarrow(dst []uint8, src []float32) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_narrow(bytes(dst), floats(src), count(src)))
}

func vectorSplitBytes(r, g, b []float32, src []uint8) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_split_bytes(floats(r), floats(g), floats(b), bytes(src), count(r)))
}

func vectorJoinBytes(dst []uint8, r, g, b []float32) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_join_bytes(bytes(dst), floats(r), floats(g), floats(b), count(r)))
}

func vectorSplit(r, g, b, src []float32) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_split(floats(r), floats(g), floats(b), floats(src), count(r)))
}

func vectorJoin(dst, r, g, b []float32) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_join(floats(dst), floats(r), floats(g), floats(b), count(r)))
}

func vectorScale(x []float32, gain, offset float32, l Levels) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_scale(floats(x), count(x), C.float(gain), C.float(offset), l.c()))
}

func vectorStretch(x []float32, low, width float32, l Levels) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_stretch(floats(x), count(x), C.float(low), C.float(width), l.c()))
}

func vectorSolarize(x []float32, threshold float32, l Levels) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_solarize(floats(x), count(x), C.float(threshold), l.c()))
}

func vectorLuma(dst, r, g, b []float32, l Levels) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_luma(floats(dst), floats(r), floats(g), floats(b), count(r), l.c()))
}

func vectorSaturate(r, g, b []float32, gain, rest float32, l Levels) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_saturate(floats(r), floats(g), floats(b), count(r), C.float(gain), C.float(rest), l.c()))
}

func vectorTurnHue(r, g, b []float32, sixths float32) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_turn_hue(floats(r), floats(g), floats(b), count(r), C.float(sixths)))
}

func vectorMix(dst, a, b []float32, weightA, weightB float32) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_mix(floats(dst), floats(a), floats(b), count(dst), C.float(weightA), C.float(weightB)))
}

func vectorSum(partial *[partials]float32, x []float32) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_sum(floats(partial[:]), floats(x), count(x)))
}

func vectorExtremes(lows, highs *[partials]float32, x []float32) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_extremes(floats(lows[:]), floats(highs[:]), floats(x), count(x)))
}

func vectorSoften(box, x []float32, amount float32, l Levels) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_soften(floats(box), floats(x), count(box), C.float(amount), l.c()))
}

func vectorConvolve(dst, src []float32, taps []Tap) bool {
	if lanes.InUse == lanes.None || len(dst) < 8 {
		return false
	}
	C.aug_convolve(floats(dst), floats(src), count(dst), (*C.aug_tap)(unsafe.Pointer(&taps[0])), count(taps))
	return true
}

func vectorBlend(dst, base, x []float32, factor float32) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_blend(floats(dst), floats(base), floats(x), count(dst), C.float(factor)))
}

func vectorPillowLuma(dst, r, g, b []float32) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_pillow_luma(floats(dst), floats(r), floats(g), floats(b), count(r)))
}

func vectorShiftHue(r, g, b []float32, shift uint8) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_shift_hue(floats(r), floats(g), floats(b), count(r), C.int(shift)))
}

func vectorBox(dst, src []uint8, starts []int, inner, outer uint32) int {
	if lanes.InUse == lanes.None {
		return 0
	}
	return int(C.aug_box(bytes(dst), bytes(src), count(dst), (*C.int64_t)(unsafe.Pointer(&starts[0])), count(starts), C.uint32_t(inner), C.uint32_t(outer)))
}
