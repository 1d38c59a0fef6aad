package vorbis

import (
	"cmp"
	"errors"
)

var errHeader = errors.New("the Vorbis header is damaged")

// The types of the header packets.
const (
	identification = 1
	configuration  = 5
)

func isHeader(packet []byte, kind byte) bool {
	return len(packet) >= 7 && packet[0] == kind && string(packet[1:7]) == "vorbis"
}

// setup is what the headers say. It does not change once it is read.
type setup struct {
	channels, rate int
	transforms     [2]*mdct // of short and long blocks
	books          []codebook
	floors         []floor
	residues       []residue
	mappings       []mapping
	modes          []mode
}

type mapping struct {
	couplings [][2]int // magnitude and angle channels
	submapOf  []int    // by channel
	submaps   []submap
}

type submap struct {
	floor   *floor
	residue *residue
}

type mode struct {
	long    int // 0 or 1
	mapping *mapping
}

// setupReader remembers a fault, so that the code between checks reads straight.
type setupReader struct {
	reader
	*setup
	err error
}

func (r *setupReader) require(ok bool) {
	if !ok {
		r.err = cmp.Or(r.err, errHeader)
	}
}

// index reads a number that must be below n.
func (r *setupReader) index(bits, n int) int {
	i := r.bits(bits)
	r.require(i < n)
	return min(i, n-1)
}

func (r *setupReader) book() *codebook { return &r.books[r.index(8, len(r.books))] }

// list reads a count, and then that many items.
func list[T any](r *setupReader, bits int, read func(*T, *setupReader)) []T {
	items := make([]T, r.bits(bits)+1)
	for i := 0; i < len(items) && r.err == nil; i++ {
		read(&items[i], r)
	}
	return items
}

func readSetup(first, third []byte) (*setup, error) {
	if len(first) < 30 || !isHeader(third, configuration) {
		return nil, errHeader
	}
	s := &setup{channels: int(first[11]), rate: int(le.Uint32(first[12:]))}
	short, long := first[28]&15, first[28]>>4
	if le.Uint32(first[7:]) != 0 || s.channels == 0 || short < 6 || short > long || long > 13 {
		return nil, errHeader
	}
	s.transforms = [2]*mdct{newMDCT(1 << short), newMDCT(1 << long)}
	r, budget := &setupReader{reader: reader{data: third[7:]}, setup: s}, maxValues
	s.books = list(r, 8, func(b *codebook, r *setupReader) { r.err = b.read(&r.reader, &budget) })
	list(r, 6, func(_ *struct{}, r *setupReader) { r.require(r.bits(16) == 0) })
	s.floors = list(r, 6, (*floor).read)
	s.residues = list(r, 6, (*residue).read)
	s.mappings = list(r, 6, (*mapping).read)
	s.modes = list(r, 6, func(m *mode, r *setupReader) {
		m.long = r.bits(1)
		r.require(r.bits(32) == 0)
		m.mapping = &s.mappings[r.index(8, len(s.mappings))]
	})
	r.require(r.flag())
	return s, r.err
}

func (m *mapping) read(r *setupReader) {
	r.require(r.bits(16) == 0)
	count := 1
	if r.flag() {
		count += r.bits(4)
	}
	if r.flag() {
		m.couplings = list(r, 8, func(pair *[2]int, r *setupReader) {
			*pair = [2]int{r.index(width(r.channels-1), r.channels), r.index(width(r.channels-1), r.channels)}
			r.require(pair[0] != pair[1])
		})
	}
	r.require(r.bits(2) == 0)
	m.submapOf = make([]int, r.channels)
	for c := 0; count > 1 && c < r.channels; c++ {
		m.submapOf[c] = r.index(4, count)
	}
	for range count {
		r.pos += 8
		m.submaps = append(m.submaps, submap{&r.floors[r.index(8, len(r.floors))], &r.residues[r.index(8, len(r.residues))]})
	}
}
