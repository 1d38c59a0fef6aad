package tiff

import (
	"encoding/binary"
	"errors"
	"io"
)

// lzwSlack is the capacity that the output needs past its end, since short strings are copied 16 bytes at a time.
const lzwSlack = 16

const (
	clearCode  = 256
	firstCode  = 258
	lzwEntries = 1 << 12
)

var errLZW = errors.New("its LZW data is damaged")

// lzwTable holds no strings: each is a stretch of the output. Entry n is the string that was written when n was the
// next free code, and the byte after that. So it runs from starts[n] to starts[n+1], inclusive.
// That makes this several times faster than the readers that follow a chain for each byte.
type lzwTable struct {
	starts [lzwEntries + 2]int
}

// decode fills dst.
func (t *lzwTable) decode(dst, src []byte) error {
	out := dst[:len(dst)+lzwSlack]
	next, width, bit := uint(firstCode), uint(9), uint(0)
	for at := 0; at < len(dst); {
		var window uint32
		if from := bit / 8; from+4 <= uint(len(src)) {
			window = binary.BigEndian.Uint32(src[from:])
		} else if bit+width <= 8*uint(len(src)) {
			var last [4]byte
			copy(last[:], src[from:])
			window = binary.BigEndian.Uint32(last[:])
		} else {
			return io.ErrUnexpectedEOF
		}
		code := uint(window<<(bit%8)>>((32-width)%32)) % lzwEntries
		bit += width
		t.starts[min(next, lzwEntries+1)] = at // Past a full table, this goes to a spare place.
		switch {
		case code < clearCode:
			out[at] = byte(code)
			at++
		case code >= next:
			return errLZW
		case code >= firstCode:
			from, last := t.starts[code], t.starts[code+1]
			if n := last - from; n < lzwSlack {
				*(*[lzwSlack]byte)(out[at:]) = [lzwSlack]byte(out[from:])
				at += n
			} else if at += copy(dst[at:], out[from:last]); at == len(dst) {
				return nil
			}
			out[at] = out[last] // It comes apart because the newest entry ends in the first byte that was just written.
			at++
		case code == clearCode:
			next, width = firstCode, 9
			continue
		default:
			return errLZW // The end code comes too soon.
		}
		if next++; next == 1<<(width%32) && next < lzwEntries {
			width++
		}
	}
	return nil
}
