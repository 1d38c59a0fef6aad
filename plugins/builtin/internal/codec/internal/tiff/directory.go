package tiff

import (
	"encoding/binary"
	"io"
)

// The types of entry that are read here.
const (
	byteType           = 1
	shortType          = 3
	longType           = 4
	rationalType       = 5
	undefinedType      = 7
	signedShortType    = 8
	signedLongType     = 9
	signedRationalType = 10
	long8Type          = 16
)

var typeSizes = [...]uint64{
	byteType: 1, undefinedType: 1, shortType: 2, signedShortType: 2, longType: 4, signedLongType: 4,
	rationalType: 8, signedRationalType: 8, long8Type: 8,
}

// Directory is the first list of tags in a TIFF structure, which Exif data is too. The zero value has none.
type Directory struct {
	data, entries []byte
	order         binary.ByteOrder
	word          int // the bytes of an offset: 4, or 8 in a BigTIFF
}

// ReadDirectory returns as much of the directory as there is, and an error unless that is all.
func ReadDirectory(data []byte) (Directory, error) {
	d := Directory{data: data, order: binary.LittleEndian, word: 4}
	countSize := 2
	switch string(data[:min(len(data), 4)]) {
	case "II*\x00", "MM\x00*":
	case "II+\x00", "MM\x00+":
		d.word, countSize = 8, 8
	default:
		return Directory{}, io.ErrUnexpectedEOF
	}
	if data[0] == 'M' {
		d.order = binary.BigEndian
	}
	if len(data) < 2*d.word {
		return d, io.ErrUnexpectedEOF
	}
	start := d.unsigned(data[d.word:][:d.word])
	if start > uint64(len(data)-countSize) {
		return d, io.ErrUnexpectedEOF
	}
	count := d.unsigned(data[start:][:countSize])
	d.entries = data[start:][countSize:]
	if count > uint64(len(d.entries)/d.entrySize()) {
		return d, io.ErrUnexpectedEOF
	}
	d.entries = d.entries[:int(count)*d.entrySize()]
	return d, nil
}

func (d Directory) entrySize() int { return 4 + 2*d.word }

func (d Directory) unsigned(b []byte) uint64 {
	switch len(b) {
	case 1:
		return uint64(b[0])
	case 2:
		return uint64(d.order.Uint16(b))
	case 4:
		return uint64(d.order.Uint32(b))
	}
	return d.order.Uint64(b)
}

// Entry is the content of a tag.
type Entry struct {
	// Values is empty if the tag is missing.
	Values []byte
	// lost means that the tag is there, but its values lie past the end.
	lost bool
	kind uint16
	in   Directory
}

// Find looks for a tag. As in Pillow, the last sound entry counts.
func (d Directory) Find(tag uint16) (found Entry) {
	for rest := d.entries; len(rest) >= d.entrySize(); rest = rest[d.entrySize():] {
		kind := d.order.Uint16(rest[2:])
		if d.order.Uint16(rest) != tag || int(kind) >= len(typeSizes) {
			continue
		}
		length, value := uint64(len(d.data)), rest[4+d.word:][:d.word]
		size, offset := typeSizes[kind]*min(d.unsigned(rest[4:][:d.word]), length+1), d.unsigned(value)
		switch {
		case size == 0:
		case size <= uint64(d.word):
			found = Entry{Values: value[:size], kind: kind, in: d}
		case offset <= length && size <= length-offset:
			found = Entry{Values: d.data[offset:][:size], kind: kind, in: d}
		default:
			found.lost = found.Values == nil
		}
	}
	return found
}

func (e Entry) count() int { return len(e.Values) / int(max(typeSizes[e.kind], 1)) }

// at returns value i if it is a whole number, or else 0. No product of it with a small number overflows.
func (e Entry) at(i int) int {
	const largest = 1 << 48
	size := int(typeSizes[e.kind])
	value := e.Values[i*size:][:size]
	if e.kind != rationalType && e.kind != signedRationalType {
		return int(min(e.in.unsigned(value), largest))
	}
	if above, below := e.in.unsigned(value[:4]), e.in.unsigned(value[4:]); below != 0 && above%below == 0 {
		return int(above / below)
	}
	return 0
}

// Number returns the first value if Pillow takes that for a whole number, or else 0.
func (e Entry) Number() int {
	if e.kind == byteType || e.kind == undefinedType {
		return 0
	}
	return e.or(0)
}

// or returns the first value, if there is one.
func (e Entry) or(standard int) int {
	if e.count() == 0 {
		return standard
	}
	return e.at(0)
}
