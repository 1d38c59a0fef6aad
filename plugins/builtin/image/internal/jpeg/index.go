//go:build cgo

package jpeg

// #cgo noescape cedar_jpeg_index
// #cgo nocallback cedar_jpeg_index
// #include "turbo.h"
import "C"

import (
	"encoding/binary"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// A stored index is a checksum, little-endian, and then the marks that index.h describes. The checksum is their XXH3, seeded
// with the low half of the file's 128-bit XXH3, which is also the key. A file that can have no index gets one without marks,
// so that it is not tried again.
const (
	checksumSize = 8
	markSize     = 8
)

// IndexSize is the most that the file's index takes, or 0 if it gets none. With what a cache spends on an entry, that is 3% of the file.
func (f *File) IndexSize() int {
	const percent, entry, leastMarks = 3, 512, 8
	size := len(f.data)*percent/100 - entry
	if !OwnHuffman() || !f.Huffman() || f.Progressive() || size < checksumSize+leastMarks*markSize {
		return 0
	}
	return size
}

// marks returns those of the file's index, which it makes if that has at most size bytes and will be kept.
func (f *File) marks(size int, workspace []byte) []byte {
	if f.Indexes == nil || size == 0 {
		return nil
	}
	hash := xxh3.Hash128(f.data)
	if index := f.Indexes.Get(hash.Bytes()); index != nil {
		if len(index) < checksumSize || binary.LittleEndian.Uint64(index) != xxh3.HashSeed(index[checksumSize:], hash.Lo) {
			return nil
		}
		return index[checksumSize:]
	}
	if !f.Indexes.HasRoom() {
		return nil
	}
	index := make([]byte, size)
	marks := index[checksumSize:]
	n := C.cedar_jpeg_index((*C.uint8_t)(&f.data[0]), C.size_t(len(f.data)), (*C.uint8_t)(&marks[0]), C.size_t(len(marks)/markSize), unsafe.Pointer(&workspace[0]))
	marks = marks[:n*markSize]
	binary.LittleEndian.PutUint64(index, xxh3.HashSeed(marks, hash.Lo))
	f.Indexes.Put(hash.Bytes(), index[:checksumSize+len(marks)])
	return marks
}
