package vorbis

import (
	"errors"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/portable"
)

// floor codes a spectrum's envelope as straight lines on a decibel scale. It is the specification's floor 1.
type floor struct {
	partitions []*floorClass
	multiplier int
	x          []int
	neighbors  [][2]int // of each point, among those before it
	order      []int    // the points by x
}

type floorClass struct {
	points, bits int
	master       *codebook
	books        [8]*codebook
}

func (f *floor) read(r *setupReader) {
	if kind := r.bits(16); kind != 1 {
		r.err = errors.New("the file uses a floor type that no encoder has written since 2001; convert it")
		return
	}
	var classes [16]floorClass
	count := 0
	for range r.bits(5) {
		class := r.bits(4)
		f.partitions, count = append(f.partitions, &classes[class]), max(count, class+1)
	}
	for i := range count {
		c := &classes[i]
		if c.points, c.bits = r.bits(3)+1, r.bits(2); c.bits > 0 {
			c.master = r.book()
		}
		for j := range 1 << c.bits {
			if book := r.index(8, len(r.books)+1); book > 0 {
				c.books[j] = &r.books[book-1]
			}
		}
	}
	f.multiplier = r.bits(2) + 1
	bits := r.bits(4)
	f.x, f.neighbors, f.order = []int{0, 1 << bits}, make([][2]int, 2), []int{0, 1}
	for _, c := range f.partitions {
		for range c.points {
			x := r.bits(bits)
			at, taken := slices.BinarySearchFunc(f.order, x, func(i, x int) int { return f.x[i] - x })
			if r.require(!taken); taken {
				return
			}
			f.neighbors = append(f.neighbors, [2]int{f.order[at-1], f.order[at]})
			f.order, f.x = slices.Insert(f.order, at, len(f.x)), append(f.x, x)
		}
	}
}

// curve is the points of one channel's floor in one packet.
type curve struct {
	y     [2 + 31*8]int
	drawn [2 + 31*8]bool
}

// decode reports whether the channel has any sound in this packet.
func (f *floor) decode(r *reader, c *curve) bool {
	if !r.flag() {
		return false
	}
	levels := [4]int{256, 128, 86, 64}[f.multiplier-1]
	c.y[0], c.y[1], c.drawn[0], c.drawn[1] = r.bits(width(levels-1)), r.bits(width(levels-1)), true, true
	i := 2
	for _, class := range f.partitions {
		choices := 0
		if class.master != nil {
			choices = class.master.decode(r)
		}
		for range class.points {
			code := 0
			if book := class.books[choices&(1<<class.bits-1)]; book != nil {
				code = book.decode(r)
			}
			f.place(c, i, code, levels)
			choices, i = choices>>class.bits, i+1
		}
	}
	return !r.overrun()
}

// place sets point i, which is coded as its distance from the line between its neighbors.
func (f *floor) place(c *curve, i, code, levels int) {
	low, high := f.neighbors[i][0], f.neighbors[i][1]
	y := c.y[low] + (c.y[high]-c.y[low])*(f.x[i]-f.x[low])/(f.x[high]-f.x[low])
	if c.drawn[i] = code != 0; code != 0 {
		c.drawn[low], c.drawn[high] = true, true
	}
	switch above := levels - y; {
	case code == 0:
	case code < 2*min(above, y):
		y += code>>1 ^ -(code & 1)
	case above > y:
		y = code
	default:
		y = levels - 1 - code
	}
	c.y[i] = min(max(y, 0), levels-1)
}

// amplitudes spans 140 dB in 256 steps.
var amplitudes = sync.OnceValue(func() *[256]float32 {
	var table [256]float32
	for i := range table {
		table[i] = float32(portable.Pow(10, float64(i-255)*7/256))
	}
	return &table
})

// apply multiplies the spectrum by the curve.
func (f *floor) apply(c *curve, spectrum []float32) {
	x, y := 0, c.y[0]*f.multiplier
	for _, i := range f.order[1:] {
		if c.drawn[i] && x < len(spectrum) {
			scale(spectrum[x:min(f.x[i], len(spectrum))], y, c.y[i]*f.multiplier-y, f.x[i]-x)
			x, y = f.x[i], c.y[i]*f.multiplier
		}
	}
	if x < len(spectrum) {
		scale(spectrum[x:], y, 0, 1)
	}
}

// scale multiplies lines by a line that starts at y and rises by dy in dx steps, rounded towards y.
func scale(lines []float32, y, dy, dx int) {
	// With 32 bits of fraction and the step rounded up, this equals the integer division for every dx of 15 bits.
	table, sign := amplitudes(), 1|dy>>63
	step, rise := (dy*sign<<32+dx-1)/dx, 0
	for i := range lines {
		lines[i] *= table[uint8(y+sign*(rise>>32))]
		rise += step
	}
}
