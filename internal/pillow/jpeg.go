package pillow

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// The markers of a JPEG file.
const (
	baseline     = 0xc0
	progressive  = 0xc2
	huffmanTable = 0xc4
	firstRestart = 0xd0
	lastRestart  = 0xd7
	endOfImage   = 0xd9
	startOfScan  = 0xda
	quantization = 0xdb
	restartEvery = 0xdd
	firstApp     = 0xe0
	lastApp      = 0xef
	comment      = 0xfe
)

// intactJPEG reports whether the headers are valid, the scans give every bit of every coefficient once, and the file
// then ends. libjpeg decodes such a file whatever its entropy-coded data holds, since it only warns of damage there.
func intactJPEG(rest []byte) bool {
	var f frame
	for len(rest) >= 2 && rest[0] == 0xff {
		marker := rest[1]
		if marker == 0xff {
			rest = rest[1:]
			continue
		}
		if marker == endOfImage || f.complete() || len(rest) < 4 {
			return marker == endOfImage && f.complete()
		}
		end := 2 + int(binary.BigEndian.Uint16(rest[2:]))
		if end < 4 || end > len(rest) || !f.read(marker, rest[4:end]) {
			return false
		}
		if rest = rest[end:]; marker == startOfScan {
			rest = afterScan(rest)
		}
	}
	return false
}

// afterScan skips entropy-coded data.
func afterScan(data []byte) []byte {
	for {
		at := bytes.IndexByte(data, 0xff)
		if at < 0 || at+1 == len(data) {
			return nil
		}
		if next := data[at+1]; next != 0 && next != 0xff && (next < firstRestart || next > lastRestart) {
			return data[at:]
		}
		data = data[at+1:]
	}
}

type component struct {
	id, across, down, quantization byte
	// lowest is, by coefficient, one more than the lowest bit given so far. It is 0 before any.
	lowest [64]byte
}

// frame follows which tables a file has defined, and how much of the image its scans have given.
type frame struct {
	progressive bool
	components  []component
	exact       int // coefficients that have all their bits
	// These are indexed by a table's number.
	quantization, dc, ac [16]bool
}

func (f *frame) complete() bool { return f.components != nil && f.exact == 64*len(f.components) }

func (f *frame) read(marker byte, body []byte) bool {
	switch marker {
	case baseline, baseline + 1, progressive:
		return f.readHeader(marker, body)
	case startOfScan:
		return f.readScan(body)
	case huffmanTable:
		return f.readHuffman(body)
	case quantization:
		return f.readQuantization(body)
	case restartEvery:
		return len(body) == 2
	}
	return marker == comment || (marker >= firstApp && marker <= lastApp)
}

const (
	mostTables     = 4
	mostComponents = 4
	mostSamples    = 4 // of one component, in each direction
)

func (f *frame) readQuantization(body []byte) bool {
	for len(body) > 0 {
		wide, number := body[0]>>4, body[0]&15
		size := 1 + 64<<min(wide, 1)
		if number >= mostTables || len(body) < size {
			return false
		}
		f.quantization[number] = true
		body = body[size:]
	}
	return true
}

func (f *frame) readHuffman(body []byte) bool {
	const fixed, largestDC = 17, 15
	for len(body) >= fixed {
		class, number := body[0]>>4, body[0]&15
		symbols, free := 0, 1
		for _, count := range body[1:fixed] {
			symbols += int(count)
			if free = 2*free - int(count); free <= 0 { // No code may be all ones.
				return false
			}
		}
		if class > 1 || number >= mostTables || symbols == 0 || symbols > 256 || len(body) < fixed+symbols {
			return false
		}
		if class == 0 {
			f.dc[number] = slices.Max(body[fixed:fixed+symbols]) <= largestDC
		} else {
			f.ac[number] = true
		}
		body = body[fixed+symbols:]
	}
	return len(body) == 0
}

func (f *frame) readHeader(marker byte, body []byte) bool {
	const fixed, longestSide = 6, 65500
	if f.components != nil || len(body) <= fixed || len(body) != fixed+3*int(body[fixed-1]) || body[fixed-1] > mostComponents {
		return false
	}
	height, width := binary.BigEndian.Uint16(body[1:]), binary.BigEndian.Uint16(body[3:])
	if body[0] != 8 || min(height, width) == 0 || max(height, width) > longestSide {
		return false
	}
	f.progressive = marker == progressive
	var across, down byte
	for entry := range slices.Chunk(body[fixed:], 3) {
		c := component{id: entry[0], across: entry[1] >> 4, down: entry[1] & 15, quantization: entry[2]}
		if min(c.across, c.down) == 0 || max(c.across, c.down) > mostSamples || c.quantization >= mostTables {
			return false
		}
		across, down = max(across, c.across), max(down, c.down)
		f.components = append(f.components, c)
	}
	// libjpeg enlarges a component only by whole factors.
	return !slices.ContainsFunc(f.components, func(c component) bool { return across%c.across != 0 || down%c.down != 0 })
}

// band is the part of the coefficients that a scan gives: the first to the last, from bit high down to bit low.
type band struct{ first, last, high, low byte }

func (b band) valid(components int) bool {
	const highestBit = 13
	if b.low > highestBit || (b.high != 0 && b.high != b.low+1) {
		return false
	}
	return b.last == 0 && b.first == 0 || b.first > 0 && b.first <= b.last && b.last < 64 && components == 1
}

func (f *frame) readScan(body []byte) bool {
	const mostBlocks = 10 // in one interleaved unit
	if len(body) == 0 || body[0] == 0 || len(body) != 4+2*int(body[0]) {
		return false
	}
	count, b := int(body[0]), band{last: 63}
	if tail := body[len(body)-3:]; f.progressive {
		b = band{tail[0], tail[1], tail[2] >> 4, tail[2] & 15}
	}
	if f.progressive && !b.valid(count) {
		return false
	}
	blocks, rest := 0, f.components
	for entry := range slices.Chunk(body[1:1+2*count], 2) {
		at := slices.IndexFunc(rest, func(c component) bool { return c.id == entry[0] })
		if at < 0 || !f.readComponent(&rest[at], entry[1], b) {
			return false
		}
		blocks += int(rest[at].across * rest[at].down)
		rest = rest[at+1:]
	}
	return count == 1 || blocks <= mostBlocks
}

func (f *frame) readComponent(c *component, tables byte, b band) bool {
	needsDC, needsAC := b.first == 0 && b.high == 0, b.last > 0
	if !f.quantization[c.quantization] || needsDC && !f.dc[tables>>4] || needsAC && !f.ac[tables&15] {
		return false
	}
	before := b.high
	if before > 0 {
		before++
	}
	for k := b.first; k <= b.last; k++ {
		if c.lowest[k] != before {
			return false
		}
		c.lowest[k] = b.low + 1
		if b.low == 0 {
			f.exact++
		}
	}
	return true
}
