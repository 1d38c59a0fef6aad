package vorbis

import (
	"cmp"
	"errors"
	"math"
	"math/bits"
	"slices"
)

// reader reads a packet's bits, the least significant first. Zeros follow the data.
type reader struct {
	data []byte
	pos  int
}

func (r *reader) peek() uint32 {
	if at := r.pos >> 3; at+8 <= len(r.data) {
		return uint32(le.Uint64(r.data[at:]) >> (r.pos & 7))
	}
	var tail [8]byte
	copy(tail[:], r.data[min(r.pos>>3, len(r.data)):])
	return uint32(le.Uint64(tail[:]) >> (r.pos & 7))
}

func (r *reader) bits(n int) int {
	v := int(r.peek()) & (1<<n - 1)
	r.pos += n
	return v
}

func (r *reader) flag() bool    { return r.bits(1) == 1 }
func (r *reader) overrun() bool { return r.pos > 8*len(r.data) }

// float reads the header's own format for numbers.
func (r *reader) float() float32 {
	mantissa, exponent := r.bits(21), r.bits(10)
	return float32(math.Ldexp(float64(mantissa*(1-2*r.bits(1))), exponent-788))
}

func width(n int) int { return bits.Len(uint(n)) }

const (
	quickBits = 10
	// maxValues bounds the entries times the dimensions of all of a file's codebooks. A few bytes can claim billions.
	maxValues = 1 << 22
)

// word has its bits at the top of code.
type word struct {
	code   uint32
	entry  int32
	length uint8
}

type codebook struct {
	dimensions int
	// quick holds entry<<8 | length by the next bits, or 0 for a word in long, which is sorted by code.
	quick   []int32
	long    []word
	vectors []float32 // entry x dimension
}

// read takes the codebook's size from budget.
func (b *codebook) read(r *reader, budget *int) error {
	sync := r.bits(24)
	b.dimensions = r.bits(16)
	entries := r.bits(24)
	if sync != 0x564342 || b.dimensions == 0 {
		return errHeader
	}
	if *budget -= entries * b.dimensions; *budget < 0 {
		return errors.New("the codebooks are too large")
	}
	lengths := make([]uint8, entries)
	if ordered := r.flag(); ordered {
		for next, length := 0, r.bits(5)+1; next < entries; length++ {
			end := next + r.bits(width(entries-next))
			if end > entries || length > 32 {
				return errHeader
			}
			for ; next < end; next++ {
				lengths[next] = uint8(length)
			}
		}
	} else {
		sparse := r.flag()
		for i := range lengths {
			if !sparse || r.flag() {
				lengths[i] = uint8(r.bits(5) + 1)
			}
		}
	}
	return cmp.Or(b.assign(lengths), b.readVectors(r, entries))
}

// assign gives each entry in turn the lowest code of its length that is still free.
func (b *codebook) assign(lengths []uint8) error {
	// There is at most one free subtree at each depth, and the deeper ones have the lower codes.
	var free [33]uint32
	depths := uint64(1)
	b.quick = make([]int32, 1<<quickBits)
	for entry, length := range lengths {
		if length == 0 {
			continue
		}
		depth := bits.Len64(depths&(2<<length-1)) - 1
		if depth < 0 {
			return errHeader
		}
		code := free[depth]
		depths &^= 1 << depth
		for d := depth + 1; d <= int(length); d++ {
			free[d], depths = code|1<<(32-d), depths|1<<d
		}
		if length > quickBits {
			b.long = append(b.long, word{code, int32(entry), length})
			continue
		}
		for i := bits.Reverse32(code); i < 1<<quickBits; i += 1 << length {
			b.quick[i] = int32(entry)<<8 | int32(length)
		}
	}
	slices.SortFunc(b.long, func(x, y word) int { return cmp.Compare(x.code, y.code) })
	return nil
}

func (b *codebook) readVectors(r *reader, entries int) error {
	const none, lattice, listed = 0, 1, 2
	kind := r.bits(4)
	if kind == none {
		return nil
	} else if kind > listed || entries == 0 {
		return errHeader
	}
	least, step, size, cumulative := r.float(), r.float(), r.bits(4)+1, r.flag()
	count := entries * b.dimensions
	if kind == lattice {
		count = root(entries, b.dimensions)
	}
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(float32(r.bits(size))*step) + least
	}
	b.vectors = values
	if kind == lattice {
		b.vectors = make([]float32, 0, entries*b.dimensions)
		for entry := range uint32(entries) {
			for range b.dimensions {
				b.vectors = append(b.vectors, values[entry%uint32(count)])
				entry /= uint32(count)
			}
		}
	}
	for i := 0; cumulative && i < len(b.vectors); i++ {
		if i%b.dimensions > 0 {
			b.vectors[i] += b.vectors[i-1]
		}
	}
	return nil
}

// root is the greatest integer whose n-th power is at most x, which is positive.
func root(x, n int) int {
	for r := 2; ; r++ {
		for i, power := 0, 1; i < n; i++ {
			if power *= r; power > x {
				return r - 1
			}
		}
	}
}

// decode returns the next entry, or -1 at the packet's end, where bits that are no word also put the reader.
func (b *codebook) decode(r *reader) int {
	next := r.peek()
	found := b.quick[next%(1<<quickBits)]
	if found == 0 {
		found = b.search(bits.Reverse32(next))
	}
	if r.pos += int(found & 255); found == 0 || r.overrun() {
		r.pos = 8*len(r.data) + 1
		return -1
	}
	return int(found >> 8)
}

func (b *codebook) search(code uint32) int32 {
	i, exact := slices.BinarySearchFunc(b.long, code, func(w word, code uint32) int { return cmp.Compare(w.code, code) })
	if !exact {
		i--
	}
	if i < 0 || (b.long[i].code^code)>>(32-b.long[i].length) != 0 {
		return 0
	}
	return b.long[i].entry<<8 | int32(b.long[i].length)
}
