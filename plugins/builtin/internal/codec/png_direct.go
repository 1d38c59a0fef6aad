package codec

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zlib"
)

// pngReader is the state that one direct decode leaves to the next.
type pngReader struct {
	packed, rows []byte
	source       bytes.Reader
	inflater     io.ReadCloser
}

var pngReaders = sync.Pool{New: func() any { return new(pngReader) }}

// directPNG decodes the forms that nearly all photographs have: 8-bit grey, RGB or RGBA,
// not interlaced. It takes less than half the time of package png, and makes no garbage. It
// reports false for any other file, or a damaged one.
func directPNG(dst, data []byte, channels int) bool {
	r := pngReaders.Get().(*pngReader)
	defer pngReaders.Put(r)
	width, stored := r.open(data)
	if stored == 0 || channels == 4 && stored != 4 {
		return false
	}
	// A row has `stored` zeros before it, which stand for the pixel to its left. The last holds the filter at first.
	size := (width + 1) * stored
	r.rows = slices.Grow(r.rows[:0], 2*size)[:2*size]
	clear(r.rows)
	row, above := r.rows[:size], r.rows[size:]
	for out := range slices.Chunk(dst, width*channels) {
		if _, err := io.ReadFull(r.inflater, row[stored-1:]); err != nil {
			return false
		}
		filter := row[stored-1]
		if row[stored-1] = 0; !unfilter(filter, row, above, stored) {
			return false
		}
		repack(out, channels, row[stored:], stored)
		row, above = above, row
	}
	n, err := r.inflater.Read(row) // The end of the stream has the checksum.
	return n == 0 && err == io.EOF //nolint:errorlint // Read returns it bare.
}

// open starts the inflater. It returns the image's width and channels, or zeros for another form of file.
func (r *pngReader) open(data []byte) (width, channels int) {
	r.packed = slices.Grow(r.packed[:0], len(data))
	for name, chunk := range pngChunks(data) {
		if name == "IEND" {
			break
		}
		if name != "IHDR" && name != "IDAT" {
			continue
		}
		body, sum := chunk[8:len(chunk)-4], binary.BigEndian.Uint32(chunk[len(chunk)-4:])
		switch {
		case crc32.ChecksumIEEE(chunk[4:len(chunk)-4]) != sum:
			return 0, 0
		case name == "IDAT":
			r.packed = append(r.packed, body...)
		case width != 0 || len(body) != 13 || body[8] != 8 || body[12] != 0 || body[9] > 6:
			return 0, 0
		default:
			width, channels = int(binary.BigEndian.Uint32(body)), [7]int{0: 1, 2: 3, 6: 4}[body[9]]
		}
	}
	r.source.Reset(r.packed)
	var err error
	if resetter, ok := r.inflater.(zlib.Resetter); ok {
		err = resetter.Reset(&r.source, nil)
	} else {
		r.inflater, err = zlib.NewReader(&r.source)
	}
	if err != nil {
		r.inflater = nil
		return 0, 0
	}
	return width, channels
}

// unfilter undoes a row's prediction, and reports whether the filter exists. Both rows start with a
// pixel of zeros.
func unfilter(filter byte, row, above []byte, size int) bool {
	const none, sub, up, average, paeth = 0, 1, 2, 3, 4
	here := row[size:]
	left, over, corner := row[:len(here)], above[size:][:len(here)], above[:len(here)]
	switch filter {
	case none:
	case sub:
		for i := range here {
			here[i] += left[i]
		}
	case up:
		for i := range here {
			here[i] += over[i]
		}
	case average:
		for i := range here {
			here[i] += byte((int(left[i]) + int(over[i])) >> 1)
		}
	case paeth:
		for i := range here {
			here[i] += nearestGuess(int32(left[i]), int32(over[i]), int32(corner[i]))
		}
	default:
		return false
	}
	return true
}

// nearestGuess is Paeth's predictor, without the branches that a photograph makes unpredictable.
// Of a and b, the nearer to a+b-c is the one further from c; c wins where it lies in the middle third between them.
func nearestGuess(a, b, c int32) byte {
	low := b + (a-b)&((a-b)>>31)
	high := a + b - low
	limit := 3*c - a - b
	guess := low ^ (low^c)&((limit-high)>>31)
	return byte(high ^ (high^guess)&((low-limit)>>31))
}
