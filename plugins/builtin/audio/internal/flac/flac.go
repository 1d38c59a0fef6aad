// Package flac decodes FLAC files, as RFC 9639 describes them.
package flac

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/bitstream"
)

var errDamaged = errors.New("its data is damaged")

// Sniff reports whether data starts as a FLAC file does.
func Sniff(data []byte) bool { return bytes.HasPrefix(data, []byte("fLaC")) }

type streamInfo struct{ rate, channels, depth, length int }

type decoder struct {
	streamInfo
	r     bitstream.Reader
	block []int64 // channel x time
	// The samples gather here, because the header's length may be absent or false.
	planes [8][]float32
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// Decode decodes a file that Sniff accepts.
func Decode(data []byte, sink bitstream.Sink) error {
	d := decoders.Get().(*decoder)
	defer func() { d.r.Data = nil; decoders.Put(d) }()
	d.r = bitstream.Reader{Data: data, Pos: 32}
	if err := d.readMetadata(); err != nil {
		return err
	}
	if err := sink.Admit(d.channels * d.length); err != nil {
		return err
	}
	// Each sample is a float32 in its plane, which may have grown past its need, and another in the clip.
	const bytesPerSample = 9
	if err := sink.Reserve(bytesPerSample * d.channels * d.length); err != nil {
		return err
	}
	for c := range d.planes {
		d.planes[c] = d.planes[c][:0]
	}
	for n := 0; n < d.length || d.length == 0 && !d.atEnd(); n = len(d.planes[0]) {
		if err := d.readFrame(); d.r.Overrun() {
			return fmt.Errorf("%w after %d samples", bitstream.ErrTruncated, n)
		} else if err != nil {
			return fmt.Errorf("the frame at sample %d: %w", n, err)
		}
		if err := sink.Admit(d.channels * len(d.planes[0])); err != nil {
			return err
		}
	}
	length := len(d.planes[0])
	out, err := sink.Alloc(d.rate, d.channels, length)
	if err != nil {
		return err
	}
	for c, plane := range d.planes[:d.channels] {
		copy(out[c*length:], plane)
	}
	return nil
}

// atEnd reports whether nothing but an ID3v1 tag is left.
func (d *decoder) atEnd() bool {
	rest := d.r.Data[d.r.Pos/8:]
	return len(rest) == 0 || len(rest) == 128 && bytes.HasPrefix(rest, []byte("TAG"))
}

func (d *decoder) readMetadata() error {
	r := &d.r
	d.streamInfo = streamInfo{}
	for last := false; !last; {
		last = r.Flag()
		kind, size := r.Bits(7), r.Bits(24)
		if kind == 0 && size >= 34 {
			info := bitstream.Reader{Data: r.Data, Pos: r.Pos + 80}
			d.streamInfo = streamInfo{info.Bits(20), info.Bits(3) + 1, info.Bits(5) + 1, info.Bits(36)}
		}
		if r.Pos += 8 * size; r.Overrun() {
			return bitstream.ErrTruncated
		}
	}
	if d.channels == 0 {
		return errors.New("the file has no STREAMINFO block")
	}
	return nil
}

// The ways to store two channels as one and their difference.
const (
	leftSide = 8 + iota
	sideRight
	midSide
)

// readHeader returns the frame's samples per channel, and how its channels are stored.
func (d *decoder) readHeader() (size, assignment int, err error) {
	r := &d.r
	sync := r.Bits(16) >> 1
	sizeCode, rateCode, assignment, depthCode := r.Bits(4), r.Bits(4), r.Bits(4), r.Bits(4)>>1
	r.Pos += 8 * max(bits.LeadingZeros8(^uint8(r.Bits(8)))-1, 0) // the rest of the frame's number
	switch {
	case sizeCode == 1:
		size = 192
	case sizeCode < 6:
		size = 144 << sizeCode
	case sizeCode < 8:
		size = r.Bits(8*(sizeCode-5)) + 1
	default:
		size = 1 << sizeCode
	}
	r.Pos += [16]int{12: 8, 16, 16}[rateCode] + 8 // The frame's checksum covers the header's own.
	channels := assignment + 1
	if assignment >= leftSide {
		channels = 2
	}
	depth := [8]int{d.depth, 8, 12, 0, 16, 20, 24, 32}[depthCode]
	if sync != 0x7ffc || sizeCode == 0 || assignment > midSide || channels != d.channels || depth != d.depth {
		return 0, 0, errDamaged
	}
	return size, assignment, nil
}

func (d *decoder) readFrame() error {
	r, start := &d.r, d.r.Pos/8
	size, assignment, err := d.readHeader()
	if err != nil {
		return err
	}
	d.block = slices.Grow(d.block[:0], d.channels*size)[:d.channels*size]
	for c := range d.channels {
		depth := d.depth
		if assignment >= leftSide && (c == 0) == (assignment == sideRight) {
			depth++
		}
		if err := readSubframe(r, d.block[c*size:][:size], depth); err != nil {
			return err
		}
	}
	if r.Pos = (r.Pos+7)&^7 + 16; r.Overrun() || checksum(r.Data[start:r.Pos/8]) != 0 {
		return errors.New("its checksum is wrong")
	}
	if assignment >= leftSide {
		unmix(d.block[:size], d.block[size:], assignment)
	}
	scale := 1 / float32(int64(1)<<(d.depth-1))
	for c, plane := range d.planes[:d.channels] {
		d.planes[c] = slices.Grow(plane, size)[:len(plane)+size]
		out := d.planes[c][len(plane):]
		for i, x := range d.block[c*size:][:len(out)] {
			out[i] = float32(x) * scale
		}
	}
	return nil
}

func unmix(first, second []int64, assignment int) {
	for i, a := range first {
		switch b := second[i]; assignment {
		case leftSide:
			second[i] = a - b
		case sideRight:
			first[i] = a + b
		default:
			sum := a<<1 | b&1
			first[i], second[i] = (sum+b)>>1, (sum-b)>>1
		}
	}
}

// remainders[n][b] is the checksum of the byte b and n zero bytes.
var remainders = sync.OnceValue(func() *[4][256]uint16 {
	var table [4][256]uint16
	for b := range 256 {
		crc := uint16(b) << 8
		for i := range 32 {
			crc = crc<<1 ^ crc>>15*0x8005
			table[i/8][b] = crc
		}
	}
	return &table
})

// checksum is 0 for data that ends in its own CRC-16.
func checksum(data []byte) (crc uint16) {
	t := remainders()
	for ; len(data) >= 4; data = data[4:] {
		crc = t[3][data[0]^byte(crc>>8)] ^ t[2][data[1]^byte(crc)] ^ t[1][data[2]] ^ t[0][data[3]]
	}
	for _, b := range data {
		crc = crc<<8 ^ t[0][b^byte(crc>>8)]
	}
	return crc
}
