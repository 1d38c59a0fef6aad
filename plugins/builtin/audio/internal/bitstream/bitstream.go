// Package bitstream has what the audio decoders share: a reader of bits, and the ways to get bytes and to hand samples over.
package bitstream

import (
	"encoding/binary"
	"errors"
)

// ErrTruncated is the error for a file that ends early.
var ErrTruncated = errors.New("the file is truncated")

// Sink receives a decoded clip.
type Sink interface {
	// Admit fails if a clip of so many samples, over all channels, is too large.
	Admit(samples int) error
	// Reserve waits for room for that many bytes, which include those of the clip.
	Reserve(bytes int) error
	// Alloc admits the clip and returns its memory, as channel x time. The decoder fills all of it.
	Alloc(rate, channels, length int) ([]float32, error)
}

// Reader reads bits, the most significant first. Zeros follow the data.
type Reader struct {
	Data []byte
	Pos  int // in bits
}

// Window returns the bits from pos on, at the top of the result. At least 57 are valid.
func Window(data []byte, pos int) uint64 {
	if at := pos >> 3; at+8 <= len(data) {
		return binary.BigEndian.Uint64(data[at:]) << (pos & 7)
	}
	var tail [8]byte
	copy(tail[:], data[min(pos>>3, len(data)):])
	return binary.BigEndian.Uint64(tail[:]) << (pos & 7)
}

// Bits reads an unsigned number of at most 57 bits.
func (r *Reader) Bits(n int) int {
	r.Pos += n
	return int(Window(r.Data, r.Pos-n) >> (64 - n))
}

// Signed reads a two's complement number of 1 to 57 bits.
func (r *Reader) Signed(n int) int64 {
	r.Pos += n
	return int64(Window(r.Data, r.Pos-n)) >> (64 - n)
}

// Flag reads one bit.
func (r *Reader) Flag() bool { return r.Bits(1) == 1 }

// Overrun reports whether more was read than there is.
func (r *Reader) Overrun() bool { return r.Pos > 8*len(r.Data) }
