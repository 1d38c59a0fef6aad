package parquet

import (
	"math/bits"
	"sync"
)

// Blocks of images are tens of megabytes each. As garbage they would double the process's memory.
var spare [64]sync.Pool // by the bit length of the capacity

// buffer returns an empty slice with room for a little more than size bytes.
func buffer(size int64) []byte {
	size += size / 16
	if b, ok := spare[bits.Len64(uint64(size))].Get().(*[]byte); ok && int64(cap(*b)) >= size {
		return (*b)[:0]
	}
	return make([]byte, 0, size+size/8)
}

func recycle(b []byte) { spare[bits.Len(uint(cap(b)))].Put(&b) }
