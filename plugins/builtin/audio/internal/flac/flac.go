// Package flac decodes FLAC files, as RFC 9639 describes them.
package flac

import (
	"bytes"
	"cmp"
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

type streamInfo struct{ smallestBlock, largestBlock, rate, channels, depth, length int }

type decoder struct {
	streamInfo
	file bitstream.File
	// r has the file's bytes from base on, and readSize is how many to read when those run out.
	base, readSize int64
	// number is what the last frame's header gives as its first sample, and variable says that it counts samples.
	number   int
	variable bool
	r        bitstream.Reader
	block    []int64 // channel x time
	// The samples gather here, because the header's length may be absent or false.
	planes [8][]float32
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// Decode decodes a span of a file that Sniff accepts.
func Decode(file bitstream.File, span bitstream.Span, sink bitstream.Sink) error {
	d := decoders.Get().(*decoder)
	defer func() {
		d.file, d.r.Data = nil, nil
		decoders.Put(d)
	}()
	d.file = file
	first, err := d.readMetadata()
	if err != nil {
		return err
	}
	from, to, err := span.Samples(d.rate, cmp.Or(d.length, bitstream.Endless))
	if err != nil {
		return err
	}
	if d.length > 0 {
		if err := sink.Admit(d.channels * (to - from)); err != nil {
			return err
		}
		// Each sample is a float32 in its plane, which may have grown past its need, and another in the clip.
		const bytesPerSample = 9
		if err := sink.Reserve(bytesPerSample * d.channels * (to - from)); err != nil {
			return err
		}
	}
	start, err := d.seek(first, from)
	if err != nil {
		return err
	}
	end, err := d.gather(start, from, to, sink)
	if err != nil {
		return err
	}
	// The last frame may go on past the stated length.
	if from, to, err = span.Samples(d.rate, end); err != nil {
		return err
	}
	length := to - from
	out, err := sink.Alloc(d.rate, d.channels, length)
	if err != nil {
		return err
	}
	for c, plane := range d.planes[:d.channels] {
		copy(out[c*length:][:length], plane[len(plane)-(end-from):])
	}
	return nil
}

// gather decodes frames into the planes, and keeps those that have samples in [from, to). It returns the sample after the last.
func (d *decoder) gather(start place, from, to int, sink bitstream.Sink) (n int, err error) {
	d.moveTo(start.offset, d.bytesFor(to-start.sample))
	for n = start.sample; n < to; {
		if n <= from {
			d.dropSamples()
		}
		if d.length == 0 {
			if ended, err := d.atEnd(); ended || err != nil {
				return n, err
			}
		}
		size, err := d.nextFrame()
		if err == bitstream.ErrTruncated {
			return 0, fmt.Errorf("%w after %d samples", err, n)
		} else if err != nil {
			return 0, fmt.Errorf("the frame at sample %d: %w", n, err)
		}
		if start.sample > 0 && d.number-start.origin != n {
			return 0, fmt.Errorf("the frame at sample %d has the wrong number", n)
		}
		n += size
		if err := sink.Admit(d.channels * (min(n, to) - from)); err != nil {
			return 0, err
		}
	}
	return n, nil
}

func (d *decoder) dropSamples() {
	for c := range d.planes {
		d.planes[c] = d.planes[c][:0]
	}
}

func (d *decoder) offset() int64 { return d.base + int64(d.r.Pos/8) }

func (d *decoder) moveTo(offset, readSize int64) {
	d.base, d.readSize, d.r = offset, readSize, bitstream.Reader{}
}

// nextFrame is readFrame, which it gives more of the file as needed. It returns the frame's samples per channel.
func (d *decoder) nextFrame() (size int, err error) {
	const longestFrame = 16 << 20 // STREAMINFO has 24 bits for that.
	for start, before := d.offset(), len(d.planes[0]); ; {
		err = d.readFrame()
		had := d.base + int64(len(d.r.Data)) - start
		switch {
		case !d.r.Overrun():
			return len(d.planes[0]) - before, err
		case start+had >= d.file.Size():
			return 0, bitstream.ErrTruncated
		case had > longestFrame:
			return 0, errDamaged
		}
		d.moveTo(start, max(d.readSize, 2*had))
		if d.r.Data, err = d.file.Read(start, d.readSize); err != nil {
			return 0, err
		}
	}
}

// atEnd reports whether nothing but an ID3v1 tag is left.
func (d *decoder) atEnd() (bool, error) {
	const tagSize = 128
	if left := d.file.Size() - d.offset(); left != tagSize {
		return left == 0, nil
	}
	rest, err := d.file.Read(d.offset(), tagSize)
	return bytes.HasPrefix(rest, []byte("TAG")), err
}

// readMetadata returns the offset of the first frame.
func (d *decoder) readMetadata() (offset int64, err error) {
	const headerSize, infoSize = 4, 34
	d.streamInfo = streamInfo{}
	offset = int64(len("fLaC"))
	for last := false; !last; {
		var r bitstream.Reader
		if r.Data, err = d.file.Read(offset, headerSize+infoSize); err != nil {
			return 0, err
		}
		last = r.Flag()
		kind, size := r.Bits(7), r.Bits(24)
		if kind == 0 && size >= infoSize {
			smallest, largest := r.Bits(16), r.Bits(16)
			r.Pos += 48
			d.streamInfo = streamInfo{smallest, largest, r.Bits(20), r.Bits(3) + 1, r.Bits(5) + 1, r.Bits(36)}
		}
		if offset += headerSize + int64(size); offset > d.file.Size() {
			return 0, bitstream.ErrTruncated
		}
	}
	if d.channels == 0 {
		return 0, errors.New("the file has no STREAMINFO block")
	}
	return offset, nil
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
	sync, variable := r.Bits(15), r.Flag()
	sizeCode, rateCode, assignment, depthCode := r.Bits(4), r.Bits(4), r.Bits(4), r.Bits(4)>>1
	// The number is coded as in UTF-8. It counts frames, unless those vary in size.
	lead := r.Bits(8)
	ones := bits.LeadingZeros8(^uint8(lead))
	d.number = lead & (0x7f >> ones)
	for range ones - 1 {
		d.number = d.number<<6 | r.Bits(8)&0x3f
	}
	if !variable {
		d.number *= d.largestBlock
	}
	d.variable = variable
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
