package mp3

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"sync"
)

const (
	rootBits = 10
	// overread is more bytes than a granule's scale factors and pairs can take, whatever it claims.
	overread = 2048
)

// entry is what the next bits stand for. Sign bits count as part of a word, which saves a branch for each.
type entry struct {
	length uint8
	kind   uint8
	// values is a pair, or four values in two bits each and a zero. In a link it is an offset.
	values [2]int8
}

// The kinds of entry.
const (
	whole  = iota
	escape // a pair with a 15, whose further bits and signs are yet to be read
	link   // to a second table, which is indexed by length more bits
)

func (e entry) offset() int { return int(uint8(e.values[0])) | int(uint8(e.values[1]))<<8 }

type table struct {
	root [1 << rootBits]entry
	rest []entry
}

// word is an entry with its bits, at the top of code.
type word struct {
	entry
	code uint32
}

var linbits = [32]uint{16: 1, 2, 3, 4, 6, 8, 10, 13, 4, 5, 6, 7, 8, 9, 11, 13}

// tables is nil for a table that has only zeros.
var tables = sync.OnceValue(func() *[34]*table {
	var all [34]*table
	for n := range all {
		if text, ok := codes[n]; ok {
			all[n] = newTable(words(n, text))
		} else if n > 16 {
			all[n] = all[n-1]
		}
	}
	return &all
})

// words lists the words of table n, each with every choice of signs.
func words(n int, text string) (all []word) {
	var code uint32
	for item := range strings.FieldsSeq(text) {
		length, _ := strconv.ParseUint(item[:1], 36, 8)
		v, _ := strconv.ParseUint(item[1:], 16, 8)
		values := []int8{int8(v >> 4), int8(v & 15)}
		if n >= 32 {
			values = []int8{int8(v >> 3), int8(v >> 2 & 1), int8(v >> 1 & 1), int8(v & 1)}
		}
		w := word{entry{length: uint8(length)}, code}
		if n >= 16 && (values[0] == 15 || values[1] == 15) {
			w.kind, w.values = escape, [2]int8(values)
			all = append(all, w)
		} else {
			all = appendSigned(all, w, values, 0)
		}
		code += 1 << (32 - length)
	}
	return all
}

func appendSigned(all []word, w word, v []int8, i int) []word {
	switch {
	case i == len(v) && i == 2:
		w.values = [2]int8(v)
		return append(all, w)
	case i == len(v):
		w.values[0] = v[0]<<6 | v[1]&3<<4 | v[2]&3<<2 | v[3]&3
		return append(all, w)
	case v[i] != 0:
		w.length++
		all = appendSigned(all, w, v, i+1)
		w.code |= 1 << (32 - w.length)
		v[i] = -v[i]
		defer func() { v[i] = -v[i] }()
	}
	return appendSigned(all, w, v, i+1)
}

func newTable(words []word) *table {
	t := new(table)
	for _, w := range words {
		if e := &t.root[w.code>>(32-rootBits)]; w.length > rootBits {
			e.kind, e.length = link, max(e.length, w.length-rootBits)
		}
	}
	for i, e := range t.root {
		if e.kind == link {
			t.root[i].values = [2]int8{int8(len(t.rest)), int8(len(t.rest) >> 8)}
			t.rest = append(t.rest, make([]entry, 1<<e.length)...)
		}
	}
	for _, w := range words {
		level, code, length := t.root[:], w.code, int(w.length)
		if e := t.root[code>>(32-rootBits)]; e.kind == link {
			level, code, length = t.rest[e.offset():][:1<<e.length], code<<rootBits, length-rootBits
		}
		width := bits.Len(uint(len(level))) - 1
		for i := range uint32(1) << (width - length) {
			level[code>>(32-width)+i] = w.entry
		}
	}
	return t
}

func window(data []byte, pos uint) uint64 {
	return binary.BigEndian.Uint64(data[pos>>3:]) << (pos & 7)
}

// lineReader dequantizes lines as it reads them. That is nearly free while each word waits for the one before.
type lineReader struct {
	lines  *spectrum
	powers *[powerCount]float32
	gains  [256]float32 // by band
}

func (r *lineReader) set(at *pair, x, y int16) {
	gain := r.gains[at.band]
	r.lines[at.first] = r.powers[uint16(x)%powerCount] * gain
	r.lines[at.second] = r.powers[uint16(y)%powerCount] * gain
}

// readPairs sets the lines of pairs from the bits at pos, and returns the position after them.
func (r *lineReader) readPairs(t *table, pairs []pair, data []byte, pos, linbits uint) uint {
	w := window(data, pos)
	for i := range pairs {
		e := &t.root[w>>(64-rootBits)]
		// The next word is looked up in what is left of the last load, so that it need not wait for this one.
		ahead := window(data, pos)
		if e.kind != whole {
			var x, y int16
			x, y, pos = t.readRare(ahead, pos, linbits)
			r.set(&pairs[i], x, y)
			w = window(data, pos)
			continue
		}
		w = ahead << (e.length & 63)
		pos += uint(e.length)
		r.set(&pairs[i], int16(e.values[0]), int16(e.values[1]))
	}
	return pos
}

// readRare reads a pair that the root does not settle from w, the bits at pos.
func (t *table) readRare(w uint64, pos, linbits uint) (x, y int16, next uint) {
	e := &t.root[w>>(64-rootBits)]
	if e.kind == link {
		e = &t.rest[e.offset()+int(w<<rootBits>>((64-e.length)&63))]
	}
	x, y, next = int16(e.values[0]), int16(e.values[1]), pos+uint(e.length)
	if e.kind == whole {
		return x, y, next
	}
	w <<= e.length & 63
	x, usedX := extend(x, w, linbits)
	y, usedY := extend(y, w<<(usedX&63), linbits)
	return x, y, next + usedX + usedY
}

// extend reads the further bits of a 15, and the sign of anything but 0.
func extend(v int16, w uint64, linbits uint) (int16, uint) {
	extra := linbits & -(uint(v+1) >> 4) & 63
	v += int16(w >> 1 >> (63 - extra))
	sign := int16(int64(w<<extra) >> 63)
	return v ^ sign - sign, extra + uint(uint16(-v)>>15)
}

// read sets the lines that lie between the bits start and end in a silent spectrum, and returns their number.
func (r *lineReader) read(s *spectrum, data []byte, start, end uint, g *granule, f *factors) (int, error) {
	r.lines, r.powers = s, powers()
	bandGains(&r.gains, g, f)
	all, pairs, pos, n := tables(), g.layout.pairs[:], start, 0
	for region, until := range g.regionEnd {
		if t := all[g.tables[region]]; t != nil {
			pos = r.readPairs(t, pairs[n:until/2], data, pos, linbits[g.tables[region]])
		}
		n = until / 2
	}
	if pos > end {
		return 0, errDamaged
	}
	t, w := all[g.quadTable], window(data, pos)
	for ; n < len(pairs); n += 2 {
		e := &t.root[w>>(64-rootBits)]
		w = window(data, pos) << (e.length & 63)
		pos += uint(e.length)
		if pos > end {
			break
		}
		v := e.values[0]
		r.set(&pairs[n], int16(v>>6), int16(v<<2>>6))
		if n+1 < len(pairs) {
			r.set(&pairs[n+1], int16(v<<4>>6), int16(v<<6>>6))
		}
	}
	return min(2*n, granuleSize), nil
}
