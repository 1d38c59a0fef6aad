//go:build cgo

package simd

/*
#cgo CFLAGS: -O2
#include "vector.h"
*/
import "C"

import (
	"math"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// useAVX2 is a variable so that tests can run the twins.
var useAVX2 = cpu.X86.HasAVX2

// grid points to the first of some rows of n elements, and checks that all are there.
func grid(x []float32, stride, rows, n int) *C.float {
	_ = x[(rows-1)*stride+n-1]
	return (*C.float)(&x[0])
}

func line(x []float32, n int) *C.float { return grid(x, 0, 1, n) }

func vectorApply(m *Sparse, dst []float32, dstStride int, src []float32, srcStride, n int) bool {
	if !useAVX2 || len(m.terms) == 0 {
		return false
	}
	C.cedar_sparse(grid(dst, dstStride, m.Rows(), n), C.size_t(dstStride), grid(src, srcStride, m.last+1, n), C.size_t(srcStride),
		C.size_t(n), (*C.cedar_term)(unsafe.Pointer(&m.terms[0])), (*C.int32_t)(&m.ends[0]), (*C.int32_t)(&m.twins[0]), C.size_t(m.Rows()))
	return true
}

func vectorSubbands(out *[granuleSize]float32, g *Granules, m *Sparse, borders, first, end int) bool {
	if !useAVX2 || m.Rows() != 3*granuleRows || m.last >= 4*granuleRows || borders >= subbands || first < 0 || first > end || end > subbands {
		return false
	}
	C.cedar_subbands((*C.float)(&out[0]), (*C.float)(&g[0]), (*C.cedar_term)(unsafe.Pointer(&m.terms[0])), (*C.int32_t)(&m.ends[0]),
		(*C.int32_t)(&m.twins[0]), (*C.float)(&butterflies[0][0]), C.int(borders), C.int(first), C.int(end))
	return true
}

func vectorTranspose(dst []float32, dstStride int, src []float32, srcStride, rows, columns int) bool {
	if !useAVX2 || rows < 8 || columns < 8 {
		return false
	}
	C.cedar_transpose(grid(dst, dstStride, columns, rows), C.size_t(dstStride), grid(src, srcStride, rows, columns),
		C.size_t(srcStride), C.size_t(rows), C.size_t(columns))
	return true
}

func vectorCosine32(dst []float32, dstStride int, src []float32, srcStride, n int) bool {
	if !useAVX2 || n%8 != 0 {
		return false
	}
	C.cedar_cosine32(grid(dst, dstStride, cosineSize, n), C.size_t(dstStride), grid(src, srcStride, cosineSize, n),
		C.size_t(srcStride), C.size_t(n), line(secants[:], cosineSize))
	return true
}

func vectorPower(dst []float32, dstStride int, src []float32, srcStride, rows, n int) bool {
	if !useAVX2 || n < 8 {
		return false
	}
	C.cedar_power(grid(dst, dstStride, rows, n), C.size_t(dstStride), grid(src, srcStride, 2*rows, n), C.size_t(srcStride),
		C.size_t(rows), C.size_t(n))
	return true
}

func vectorInterpolate(dst, src []float32, at []int32, share []float32) int {
	n := len(dst)
	if !useAVX2 || n == 0 || len(src) == 0 {
		return 0
	}
	return int(C.cedar_interpolate(line(dst, n), line(src, 1), C.size_t(len(src)), (*C.int32_t)(&at[:n][0]), line(share, n), C.size_t(n)))
}

func vectorLog10(x []float32, floor float32) (done int, peak float32) {
	n := len(x) &^ 7
	if !useAVX2 || n == 0 {
		return 0, float32(math.Inf(-1))
	}
	return n, float32(C.cedar_log10(line(x, n), C.size_t(n), C.float(floor)))
}

func vectorRescale(x []float32, floor, shift, scale float32) int {
	n := len(x) &^ 7
	if !useAVX2 || n == 0 {
		return 0
	}
	C.cedar_rescale(line(x, n), C.size_t(n), C.float(floor), C.float(shift), C.float(scale))
	return n
}
