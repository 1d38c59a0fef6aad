// Package lzw decompresses the LZW of TIFF and of GIF.
//
// Its table holds no strings: each is a stretch of the output, to be copied. That is several times faster than
// compress/lzw, which follows a chain for each byte.
package lzw

import (
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
)

const (
	// alphabet is how many bytes precede the output. They are the strings of one byte, which so need no branch.
	alphabet = 256
	// step is how many bytes are copied for a short string, of which the next overwrites those that are too many.
	step = 16
	// Margin is how much longer than the output its buffer must be.
	Margin = alphabet + step

	widest  = 12
	entries = 1 << widest
)

var errDamaged = errors.New("its LZW data is damaged")

// Dialect says how codes are stored.
type Dialect struct {
	// GIF has a code's lowest bit first, and widens codes one later than TIFF.
	GIF bool
	// LiteralBits is from 2 to 8.
	LiteralBits uint
}

// Table is the decoder's memory. An entry has the start of a string that was written, above its length. It stands
// for that string and the byte after it. The last entry is a spare for what comes once the table is full.
type Table [entries + 1]uint64

// Decode returns the first len(buffer)-Margin bytes that src holds, in buffer.
func (t *Table) Decode(buffer, src []byte, d Dialect) ([]byte, error) {
	clearCode, end := uint(1)<<d.LiteralBits, len(buffer)-step
	for literal := range clearCode {
		buffer[literal], t[literal] = byte(literal), uint64(literal)<<16
	}
	var late uint
	if d.GIF {
		late = 1
	}
	next, width, bit := clearCode+2, d.LiteralBits+1, uint(0)
	for at := alphabet; at < end; {
		var window uint32
		if from := bit / 8; from+4 <= uint(len(src)) {
			window = binary.LittleEndian.Uint32(src[from : from+4])
		} else if bit+width <= 8*uint(len(src)) {
			for i, b := range src[from:] {
				window |= uint32(b) << (8 * i)
			}
		} else {
			return nil, io.ErrUnexpectedEOF
		}
		code := uint(bits.ReverseBytes32(window) << (bit % 8) >> (-width % 32))
		if d.GIF {
			code = uint(window>>(bit%8)) & (1<<(width%32) - 1)
		}
		bit += width
		if code-clearCode < 2 || code >= next {
			if code != clearCode {
				return nil, errDamaged // It is unknown, or the end code comes too soon.
			}
			next, width = clearCode+2, d.LiteralBits+1
			continue
		}
		from, n := int(t[code%entries]>>16), int(uint16(t[code%entries]))
		t[min(next, entries)] = uint64(at)<<16 | uint64(n+1)
		if n < step {
			*(*[step]byte)(buffer[at : at+step]) = [step]byte(buffer[from : from+step])
		} else if copy(buffer[at:end], buffer[from:from+n]) < n {
			break
		}
		// The last byte comes apart, because that of the newest entry is the first one that was just written.
		buffer[at+n] = buffer[from+n]
		at += n + 1
		if next++; next-late == 1<<(width%32) && width < widest {
			width++
		}
	}
	return buffer[alphabet:end], nil
}
