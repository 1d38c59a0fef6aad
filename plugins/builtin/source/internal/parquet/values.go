package parquet

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"unsafe"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/ipc"
)

// vector is a run of a column's leaves. Its memory is from package buffers.
type vector struct {
	// fixed holds the numbers, or for strings and bytes a record.Span of content for each.
	fixed, content []byte
	// unfit is not 0 for a number that its type cannot hold. Only columns that may have one keep it.
	unfit []byte
}

func (v *vector) release() {
	buffers.Put(v.fixed)
	buffers.Put(v.content)
	buffers.Put(v.unfit)
	*v = vector{}
}

func (v *vector) size() int64 { return int64(cap(v.fixed) + cap(v.content) + cap(v.unfit)) }

// view shows aligned bytes as elements.
func view[T any](data []byte) []T {
	size := int(unsafe.Sizeof(*new(T)))
	if len(data) < size {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/size)
}

// values is some rows of one column, laid out as Arrow does. A null leaf has its place, which holds zeros.
type values struct {
	*leaf
	lists []list // outermost first
	// emptyStructs says which leaves are structs with no members, which only Arrow has.
	emptyStructs []bool
	vector
	// inFile, if it is in use, holds the numbers or the content in place of the vector's own memory.
	inFile ipc.View
	count  int    // of leaves
	open   int    // counts the lists that the last entry lay in
	nulls  []bool // by leaf, or nil if there is none
	// levels has the definition level of each null leaf in a struct, which says what is null.
	levels []uint8
	// faults has the leaves that fail their rows.
	faults map[int]error
	// rowSpans locates the rows of a column of flat lists of numbers.
	rowSpans []record.Span

	checked   sync.Once
	validUTF8 bool
}

// list is all the lists at one depth.
type list struct {
	// offsets has the first item of each, and once the column is complete, the end of the last.
	offsets []int32
	nulls   []bool  // nil if there is none
	levels  []uint8 // as in values
}

func newValues(l *leaf, rows int) *values {
	v := &values{leaf: l, lists: make([]list, l.Depth)}
	if v.fixed = buffers.Get(rows * l.width()); l.Depth > 0 {
		v.lists[0].offsets = make([]int32, 0, rows+1)
	}
	return v
}

// constant is a column that has the same cell in each row.
func constant(t column.Type, cell column.Cell, rows int) *values {
	t.Depth = 0
	v := newValues(&leaf{Type: t}, rows)
	v.count, v.fixed = rows, v.fixed[:rows*v.width()]
	if cell.Token == column.Null {
		v.nulls = slices.Repeat([]bool{true}, rows)
	}
	if t.Kind != record.Tensor {
		v.content, cell.Bits = buffers.Append(nil, cell.Data), uint64(len(cell.Data))<<32
	}
	for i := range rows {
		putBits(v.fixed, i, v.width(), cell.Bits)
	}
	return v
}

func bitsAt(data []byte, i, width int) uint64 {
	switch width {
	case 1:
		return uint64(data[i])
	case 2:
		return uint64(binary.LittleEndian.Uint16(data[2*i:]))
	case 4:
		return uint64(binary.LittleEndian.Uint32(data[4*i:]))
	}
	return binary.LittleEndian.Uint64(data[8*i:])
}

func putBits(data []byte, i, width int, bits uint64) {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], bits)
	copy(data[i*width:][:width], word[:])
}

func (v *values) isNull(i int) bool { return v.nulls != nil && v.nulls[i] }

// nullLevel returns the definition level of item i inside depth lists, if that item is null.
func (v *values) nullLevel(depth, i int) (level uint8, isNull bool) {
	nulls, levels := v.nulls, v.levels
	if depth < len(v.lists) {
		nulls, levels = v.lists[depth].nulls, v.lists[depth].levels
	}
	if i >= len(levels) || !nulls[i] {
		return 0, false
	}
	return levels[i], true
}

func (v *values) fail(i int, err error) {
	if v.faults == nil {
		v.faults = map[int]error{}
	}
	v.faults[i] = err
}

func (v *values) release() {
	if mapped := v.mapped(); mapped != nil {
		*mapped = nil
		v.inFile.Release()
	}
	v.vector.release()
}

// size leaves out what is mapped, which the system can take back at any time.
func (v *values) size() int64 {
	size := v.vector.size() + int64(cap(v.nulls)+cap(v.levels)+8*cap(v.rowSpans))
	if mapped := v.mapped(); mapped != nil {
		size -= int64(cap(*mapped))
	}
	for _, l := range v.lists {
		size += int64(4*cap(l.offsets) + cap(l.nulls) + cap(l.levels))
	}
	return size
}

func (v *values) appendBuffers(all []op.Buffer) []op.Buffer {
	for _, data := range []*[]byte{&v.fixed, &v.content} {
		if data != v.mapped() {
			all = append(all, op.BufferOf(data, buffers.Put))
		}
	}
	if v.rowSpans != nil {
		all = append(all, op.BufferOf(&v.rowSpans, nil))
	}
	for i := range v.lists {
		all = append(all, op.BufferOf(&v.lists[i].offsets, nil))
	}
	return all
}

func (v *values) contentOf(i int) []byte {
	span := view[record.Span](v.fixed)[i]
	return v.content[span.Start:][:span.Size]
}

var errNotUTF8 = errors.New("it is not valid UTF-8")

// appendItem turns item i inside depth lists into cells. At depth 0 that is a row.
func (v *values) appendItem(cells []column.Cell, depth, i int) (_ []column.Cell, err error) {
	switch {
	case depth < len(v.lists):
		l := &v.lists[depth]
		if l.nulls != nil && l.nulls[i] {
			return append(cells, column.Cell{}), nil
		}
		cells = append(cells, column.Cell{Token: column.Open})
		for item := l.offsets[i]; item < l.offsets[i+1] && err == nil; item++ {
			cells, err = v.appendItem(cells, depth+1, int(item))
		}
		return append(cells, column.Cell{Token: column.Close}), err
	case v.isNull(i):
		return append(cells, column.Cell{}), nil
	case v.faults != nil && v.faults[i] != nil:
		return cells, v.faults[i]
	case v.Kind == record.Tensor:
		return append(cells, column.Cell{Token: column.Leaf, Bits: bitsAt(v.fixed, i, v.DType.Size())}), nil
	}
	content := v.contentOf(i)
	if v.Kind == record.String && !column.ValidUTF8(content) {
		return cells, errNotUTF8
	}
	return append(cells, column.Cell{Token: column.Leaf, Data: content}), nil
}
