// Package buffers reuses the memory of segments. As garbage it would double the process's memory, and
// the runtime would clear each new buffer.
package buffers

import (
	"math/bits"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// Capacities come in classes, four to each doubling, so a buffer is at most a quarter too large.
const (
	classBits = 2
	smallest  = 256
)

var spare [64 << classBits]sync.Pool

// classOf returns the largest class of at most size bytes.
func classOf(size int) (class, capacity int) {
	shift := bits.Len(uint(size)) - 1 - classBits
	return shift<<classBits + size>>shift - 1<<classBits, size >> shift << shift
}

// Get returns an empty slice with room for size bytes, aligned for any element type.
func Get(size int) []byte {
	size = max(size, smallest)
	class, capacity := classOf(size)
	if capacity < size {
		class, capacity = classOf(capacity + 1<<(bits.Len(uint(size))-1-classBits))
	}
	if b, ok := spare[class].Get().(*[]byte); ok {
		return (*b)[:0]
	}
	return record.NewAligned(capacity)[:0]
}

// Put takes back a slice that Get or Extend has returned.
func Put(b []byte) {
	if cap(b) >= smallest {
		class, _ := classOf(cap(b))
		spare[class].Put(&b)
	}
}

// Extend makes b longer by n bytes of unspecified content. If it must move, its old memory is reused.
func Extend(b []byte, n int) []byte {
	if size := len(b) + n; size > cap(b) {
		larger := append(Get(max(size, len(b)+len(b)/2)), b...)
		Put(b)
		b = larger
	}
	return b[:len(b)+n]
}

// Append is the built-in, by way of Extend.
func Append(b, data []byte) []byte {
	b = Extend(b, len(data))
	copy(b[len(b)-len(data):], data)
	return b
}
