//go:build cgo

package logarithm

/*
#cgo CFLAGS: -O2
#include <stddef.h>
size_t cedar_log1p32(float *dst, const float *src, size_t n, float high, float low, const double *series);
size_t cedar_log1p64(double *dst, const double *src, size_t n, double high, double low, const double *series);
*/
import "C"

import "golang.org/x/sys/cpu"

// Fewer numbers than this do not repay a call to C.
const fewest = 16

func vector32(dst, src []float32) int {
	if !cpu.X86.HasAVX2 || len(src) < fewest {
		return 0
	}
	coefficients := (*C.double)(&series[len(series)-terms32])
	return int(C.cedar_log1p32((*C.float)(&dst[:len(src)][0]), (*C.float)(&src[0]), C.size_t(len(src)), high32, low32, coefficients))
}

func vector64(dst, src []float64) int {
	if !cpu.X86.HasAVX2 || len(src) < fewest {
		return 0
	}
	coefficients := (*C.double)(&series[0])
	return int(C.cedar_log1p64((*C.double)(&dst[:len(src)][0]), (*C.double)(&src[0]), C.size_t(len(src)), high64, low64, coefficients))
}
