package ipc

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sort"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
)

// Column is the values of one leaf in a block, however they were stored.
type Column struct {
	// Levels are the lists and structs around the leaf, outermost first, and then the leaf itself.
	Levels []Level
	// Fixed has the values, with a byte for a boolean and zeros for a null. For strings and bytes it has
	// a record.Span of Content for each. Both are from package buffers, but for one that lies in the View.
	Fixed, Content []byte
	View           View
}

// Level is all the values at one depth. A null list has no items, and the members of a null struct are null.
type Level struct {
	*Field
	Count int
	Nulls []bool // nil if there is none
	// Offsets, for lists, has the first item of each and the end of the last.
	Offsets []int32
}

// markNull notes that one of the values is null.
func (l *Level) markNull(i int) {
	if i >= len(l.Nulls) {
		l.Nulls = append(l.Nulls, make([]bool, l.Count-len(l.Nulls))...)
	}
	l.Nulls[i] = true
}

// IsText reports whether the type's values are strings.
func (t Type) IsText() bool { return t == String || t == LargeString || t == StringView }

// IsBytes reports whether the type's values are bytes.
func (t Type) IsBytes() bool {
	return t == Binary || t == LargeBinary || t == BinaryView || t == FixedBinary
}

// Plain returns the field of a RunEncoded field's values, or else f.
func (f *Field) Plain() *Field {
	for f.Type == RunEncoded {
		f = f.Children[1]
	}
	return f
}

// columnReader builds a Column.
type columnReader struct {
	*BlockReader
	// path has, for each level, the place of its field among those of the level above.
	path   []int
	levels []Level
	width  int64 // of a leaf in fixed

	fixed, content collector
	contents       map[buffer]*content
	piece          *Piece
}

// Read reads a leaf, which is no union or interval. The path has the place of a field in the schema, and then that of a
// child of each Plain field in turn. InPlace allows the column to lie in the file's Mapping.
func (r *BlockReader) Read(path []int, inPlace bool) (_ Column, err error) {
	defer guard(&err)
	c := &columnReader{BlockReader: r, path: path, contents: map[buffer]*content{}}
	defer func() {
		for _, own := range c.contents {
			buffers.Put(own.window)
		}
	}()
	fields := r.Schema.Fields
	for _, place := range path {
		f := fields[place].Plain()
		c.levels, fields = append(c.levels, Level{Field: f}), f.Children
	}
	switch leaf := c.levels[len(path)-1]; {
	case leaf.Type.IsText() || leaf.Type.IsBytes():
		c.width = 8
	default:
		c.width = int64(max(leaf.Width, 1))
	}
	for i, b := range r.batches {
		c.piece = &r.block[i]
		c.read(b.arrays[path[0]], 0, c.piece.First, c.piece.Rows)
	}
	return c.finish(inPlace), nil
}

func (c *columnReader) finish(inPlace bool) Column {
	for depth := range c.levels {
		l := &c.levels[depth]
		if l.Nulls != nil {
			l.Nulls = append(l.Nulls, make([]bool, l.Count-len(l.Nulls))...)
		}
		if l.Type.IsList() {
			l.Offsets = append(l.Offsets, int32(c.levels[depth+1].Count))
		}
	}
	column, leaf, mapping := Column{Levels: c.levels}, &c.levels[len(c.levels)-1], c.Mapping
	// Text is copied, since the code that checks and parses it could not recover from a page that is gone.
	if !inPlace || leaf.Type.IsText() || leaf.Nulls != nil && !leaf.Type.IsBytes() {
		mapping = nil
	}
	if leaf.Type.IsText() || leaf.Type.IsBytes() {
		column.Fixed = c.fixed.data
		column.Content, column.View = c.content.finish(mapping, 1)
	} else {
		column.Fixed, column.View = c.fixed.finish(mapping, min(c.width, 8))
	}
	for i, null := range leaf.Nulls {
		if null {
			clear(column.Fixed[int64(i)*c.width:][:c.width])
		}
	}
	return column
}

func (c *columnReader) open(b buffer) *content {
	own := c.contents[b]
	if own == nil {
		own = c.contentOf(b)
		c.contents[b] = own
	}
	return own
}

// elements returns n of a buffer's, from the given one on.
func (c *columnReader) elements(b buffer, width int, from, n int64) []byte {
	return c.open(b).get(Span{from * int64(width), (from + n) * int64(width)})
}

// bits returns n of a buffer's, and the place of the first in them.
func (c *columnReader) bits(b buffer, from, n int64) (data []byte, first int64) {
	return c.open(b).get(Span{from / 8, (from + n + 7) / 8}), from % 8
}

// runOf counts the bits from at on that equal the first, up to most.
func runOf(data []byte, at, most int64) (n int64, set bool) {
	flip := -(data[at/8] >> (at % 8) & 1)
	for n < most {
		left := 8 - (at+n)%8
		same := int64(bits.TrailingZeros8((data[(at+n)/8] ^ flip) >> ((at + n) % 8)))
		if n += min(same, left); same < left {
			break
		}
	}
	return min(n, most), flip != 0
}

// grow adds n values to a level, and returns the place of the first.
func (c *columnReader) grow(depth int, n int64) int {
	const leastBytes = 4
	l := &c.levels[depth]
	checkSize((int64(l.Count) + n) * leastBytes)
	l.Count += int(n)
	return l.Count - int(n)
}

// read adds n values of an array.
func (c *columnReader) read(a *array, depth int, from, n int64) {
	if n == 0 {
		return
	}
	require(from >= 0 && n > 0 && n <= a.length-from, "a value lies outside its column")
	if a.nulls == 0 || a.index == nil && (a.Type == Null || a.Type == RunEncoded) {
		c.readPresent(a, depth, from, n)
		return
	}
	// Where a null has a place that is safe to read, all are read at once.
	atOnce, first := a.index == nil && depth == len(c.levels)-1 && a.Type != StringView && a.Type != BinaryView, c.levels[depth].Count
	if atOnce {
		c.readPresent(a, depth, from, n)
	}
	for done := int64(0); done < n; {
		// Reading a value may move the window.
		validity, at := c.bits(a.validity, from, n)
		run, present := runOf(validity, at+done, n-done)
		switch {
		case atOnce && !present:
			for i := range run {
				c.levels[depth].markNull(first + int(done+i))
			}
		case !present:
			c.addNulls(depth, run)
		case !atOnce:
			c.readPresent(a, depth, from+done, run)
		}
		done += run
	}
}

func (c *columnReader) addNulls(depth int, n int64) {
	l, first := &c.levels[depth], c.grow(depth, n)
	for i := range int(n) {
		l.markNull(first + i)
	}
	switch {
	case l.Type.IsList():
		l.Offsets = append(l.Offsets, slices.Repeat([]int32{int32(c.levels[depth+1].Count)}, int(n))...)
	case depth+1 < len(c.levels):
		c.addNulls(depth+1, n)
	default:
		c.fixed.extend(n * c.width)
	}
}

func (c *columnReader) readPresent(a *array, depth int, from, n int64) {
	switch {
	case a.index != nil:
		c.readDictionary(a, depth, from, n)
	case a.Type == RunEncoded:
		c.readRuns(a, depth, from, n)
	case a.Type == Null:
		c.addNulls(depth, n)
	case a.Type == Struct && len(a.children) == 0:
		c.grow(depth, n)
		c.fixed.extend(n * c.width)
	case a.Type.IsList():
		c.readLists(a, depth, from, n)
	case depth+1 < len(c.levels):
		c.grow(depth, n)
		c.read(a.children[c.path[depth+1]], depth+1, from, n)
	default:
		c.grow(depth, n)
		c.readLeaves(a, from, n)
	}
}

func (c *columnReader) readLists(a *array, depth int, from, n int64) {
	c.grow(depth, n)
	l, items, first := &c.levels[depth], a.children[0], int64(c.levels[depth+1].Count)
	switch a.Type {
	case FixedList:
		size := int64(a.Width)
		require(size == 0 || from+n <= items.length/size, "a list lies outside its items")
		c.read(items, depth+1, from*size, n*size)
		for i := range n {
			l.Offsets = append(l.Offsets, int32(first+i*size))
		}
	case ListView, LargeListView:
		for i := range int(n) {
			l.Offsets = append(l.Offsets, int32(c.levels[depth+1].Count))
			start := intAt(c.elements(a.buffers[0], a.Width, from, n), i, a.Width)
			c.read(items, depth+1, start, intAt(c.elements(a.buffers[1], a.Width, from, n), i, a.Width))
		}
	default:
		l.Offsets = slices.Grow(l.Offsets, int(n)+1)
		all := c.eachRange(a, from, n, func(start, _ int64) { l.Offsets = append(l.Offsets, int32(first+start)) })
		c.read(items, depth+1, all.Start, all.size())
	}
}

// eachRange shows f the ranges that n offsets give, counted from the start of the first, and returns all of them as one.
func (c *columnReader) eachRange(a *array, from, n int64, f func(start, size int64)) Span {
	offsets := c.elements(a.buffers[0], a.Width, from, n+1)
	first := intAt(offsets, 0, a.Width)
	all := Span{first, first}
	for i := range int(n) {
		end := intAt(offsets, i+1, a.Width)
		require(first >= 0 && end >= all.End, "its offsets go backwards")
		f(all.End-first, end-all.End)
		all.End = end
	}
	return all
}

// putSpan writes a record.Span, and returns the room after it.
func putSpan(to []byte, start, size int64) []byte {
	binary.LittleEndian.PutUint64(to, uint64(size)<<32|uint64(uint32(start)))
	return to[8:]
}

func (c *columnReader) readLeaves(a *array, from, n int64) {
	first, width := c.content.size(), int64(a.Width)
	switch a.Type {
	case Bool:
		data, at := c.bits(a.buffers[0], from, n)
		to := c.fixed.extend(n)
		for i := range n {
			to[i] = data[(at+i)/8] >> ((at + i) % 8) & 1
		}
	case Binary, String, LargeBinary, LargeString:
		spans := c.fixed.extend(8 * n)
		all := c.eachRange(a, from, n, func(start, size int64) { spans = putSpan(spans, first+start, size) })
		c.content.add(c.open(a.buffers[1]), all)
	case FixedBinary:
		require(width == 0 || from+n <= c.open(a.buffers[0]).length/width, "a value lies outside its buffer")
		c.content.add(c.open(a.buffers[0]), Span{from * width, (from + n) * width})
		spans := c.fixed.extend(8 * n)
		for i := range n {
			spans = putSpan(spans, first+i*width, width)
		}
	case BinaryView, StringView:
		c.readViews(a, from, n)
	default:
		c.fixed.add(c.open(a.buffers[0]), Span{from * width, (from + n) * width})
	}
}

// readViews reads strings that each have a length and then either their bytes, or where those are.
func (c *columnReader) readViews(a *array, from, n int64) {
	const viewSize, longestInline = 16, 12
	spans := c.fixed.extend(8 * n)
	for view := range slices.Chunk(slices.Clone(c.elements(a.buffers[0], viewSize, from, n)), viewSize) {
		size := intAt(view, 0, 4)
		require(size >= 0, "a string has a negative length")
		spans = putSpan(spans, c.content.size(), size)
		if size <= longestInline {
			copy(c.content.extend(size), view[4:])
			continue
		}
		start := intAt(view, 3, 4)
		c.content.add(c.open(a.buffers[1:][intAt(view, 2, 4)]), Span{start, start + size})
	}
}

func (c *columnReader) readDictionary(a *array, depth int, from, n int64) {
	parts, width := c.inForce(a.dictionaryID, c.piece), a.index.Width
	ends, values := make([]int64, len(parts)), make([]*array, len(parts))
	var total int64
	for i, part := range parts {
		total += part.Rows
		ends[i] = total
	}
	indexes := slices.Clone(c.elements(a.buffers[0], width, from, n))
	for i := range int(n) {
		index := intAt(indexes, i, width)
		if !a.index.Signed && width < 8 {
			index &= 1<<(8*width) - 1
		}
		require(index >= 0 && index < total, "an index lies outside its dictionary")
		part, _ := slices.BinarySearch(ends, index+1)
		if values[part] == nil {
			values[part] = c.valuesOf(parts[part])
		}
		c.read(values[part], depth, index-ends[part]+parts[part].Rows, 1)
	}
}

func (c *columnReader) readRuns(a *array, depth int, from, n int64) {
	ends := a.children[0]
	end := func(run int) int64 {
		return intAt(c.elements(ends.buffers[0], ends.Width, 0, ends.length), run, ends.Width)
	}
	run := sort.Search(int(ends.length), func(run int) bool { return end(run) > from })
	for row := from; row < from+n; row++ {
		for end(run) <= row {
			run++
		}
		c.read(a.children[1], depth, int64(run), 1)
	}
}
