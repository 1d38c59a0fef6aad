//go:build cgo

package jpeg

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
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

// seekIndex is what a decode reads marks from, or else writes them to.
type seekIndex struct {
	marks []byte
	// room, if set, is for new marks. The decode leaves those in marks.
	room []byte
}

// decodeByIndex uses the file's index if there is one, and otherwise makes one of at most size bytes, if that will be kept.
func (f *File) decodeByIndex(r pixel.Rect, alloc func(n int) []byte, workspace []byte, size int) (pixel.View, error) {
	if f.Indexes == nil || size == 0 {
		return f.decode(r, alloc, workspace, &seekIndex{})
	}
	hash := xxh3.Hash128(f.data)
	if stored := f.Indexes.Get(hash.Bytes()); stored != nil || !f.Indexes.HasRoom() {
		return f.decode(r, alloc, workspace, &seekIndex{marks: checkedMarks(stored, hash)})
	}
	stored := make([]byte, size)
	index := seekIndex{room: stored[checksumSize:]}
	v, err := f.decode(r, alloc, workspace, &index)
	if err == nil {
		binary.LittleEndian.PutUint64(stored, xxh3.HashSeed(index.marks, hash.Lo))
		f.Indexes.Put(hash.Bytes(), stored[:checksumSize+len(index.marks)])
	}
	return v, err
}

// checkedMarks returns none of an index that is damaged, or is another file's.
func checkedMarks(stored []byte, file xxh3.Uint128) []byte {
	if len(stored) < checksumSize || binary.LittleEndian.Uint64(stored) != xxh3.HashSeed(stored[checksumSize:], file.Lo) {
		return nil
	}
	return stored[checksumSize:]
}
