//go:build cgo

package table

/*
#cgo CFLAGS: -O2
#include <stddef.h>
#include <stdint.h>
void cedar_hash_words(int64_t *dst, const uint64_t *src, size_t n, uint64_t divisor);
*/
import "C"

import "golang.org/x/sys/cpu"

// hashVectors does the first part of hashWords, and returns how many words that was.
func (m modulus) hashVectors(to []int64, from []uint64) int {
	const fewest = 64 // Fewer do not repay a call to C.
	n := len(from) &^ 3
	if !cpu.X86.HasAVX2 || n < fewest || m.divisor < 2 || m.divisor > 1<<30 {
		return 0
	}
	C.cedar_hash_words((*C.int64_t)(&to[:n][0]), (*C.uint64_t)(&from[0]), C.size_t(n), C.uint64_t(m.divisor))
	return n
}
