package parquet

import (
	"bytes"
	"math/bits"

	"github.com/parquet-go/parquet-go/encoding/bitpacked"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// levels say where the entries of a page belong. Either slice is nil if the column has no such levels.
type levels struct {
	count            int
	repeats, defines []uint8
}

// readLevels decodes those of a data page, into the memory of old.
func (l *leaf) readLevels(in *stream.Reader, h *header, old levels) (_ levels, err error) {
	v1, v2 := &h.DataPageHeader.V, &h.DataPageHeaderV2.V
	all := levels{count: h.count()}
	read := func(into []uint8, most uint8, encoding format.Encoding, sizeInV2 int32) ([]uint8, error) {
		size, width := int(sizeInV2), bits.Len8(most)
		decode := (&rle.Encoding{BitWidth: width}).DecodeLevels
		switch {
		case h.Type != format.DataPage || most == 0:
		case encoding == format.RLE:
			if size, err = readLength(in); err != nil {
				return nil, err
			}
		default:
			size, decode = (all.count*width+7)/8, (&bitpacked.Encoding{BitWidth: width}).DecodeLevels
		}
		stored, err := take(in, size)
		if err != nil || most == 0 {
			return nil, err
		}
		if into, err = decode(into, stored); err != nil || len(into) < all.count {
			return nil, errDamaged
		}
		return into[:all.count], nil
	}
	if all.repeats, err = read(old.repeats, uint8(l.Depth), v1.RepetitionLevelEncoding, v2.RepetitionLevelsByteLength); err == nil {
		all.defines, err = read(old.defines, l.Defined, v1.DefinitionLevelEncoding, v2.DefinitionLevelsByteLength)
	}
	return all, err
}

// cutRows removes and returns the entries before the start of the row after the next n, and counts the rows that start in them.
func (s *levels) cutRows(n int) (head levels, rows int) {
	head = *s
	if s.repeats == nil {
		rows = min(n, s.count)
		head.count = rows
	}
	for at := 0; s.repeats != nil; at, rows = at+1, rows+1 {
		start := bytes.IndexByte(s.repeats[at:], 0)
		if start < 0 {
			break
		}
		if at += start; rows == n {
			head.count = at
			break
		}
	}
	if s.repeats != nil {
		head.repeats, s.repeats = s.repeats[:head.count], s.repeats[head.count:]
	}
	if s.defines != nil {
		head.defines, s.defines = s.defines[:head.count], s.defines[head.count:]
	}
	s.count -= head.count
	return head, rows
}

// present counts the entries that have a stored value.
func (s levels) present(l *leaf) int {
	if s.defines == nil {
		return s.count
	}
	return bytes.Count(s.defines, []byte{l.Defined})
}

// padded makes a mask n long, with zeros for what it adds.
func padded[T bool | uint8](mask []T, n int) []T { return append(mask, make([]T, n-len(mask))...) }

// addLevels adds the lists and the leaves of some entries, but not the leaves' values.
func (v *values) addLevels(s levels, present int) error {
	if v.Depth > 0 {
		return v.addLists(s)
	}
	if present < s.count {
		v.nulls = padded(v.nulls, v.count+s.count)
		nulls, defined := v.nulls[v.count:], v.Defined
		for i, level := range s.defines[:len(nulls)] {
			nulls[i] = level != defined
		}
		if v.Structs != nil {
			v.levels = append(padded(v.levels, v.count), s.defines[:len(nulls)]...)
		}
	}
	v.count += s.count
	return nil
}

// items counts what lies directly inside the lists at a depth.
func (v *values) items(depth int) int {
	if depth+1 < v.Depth {
		return len(v.lists[depth+1].offsets)
	}
	return v.count
}

func (v *values) addLists(s levels) error {
	innermost, defined := uint8(v.Depth), v.Defined
	for i, repeat := range s.repeats {
		define := s.defines[i]
		if repeat == innermost && define == defined && v.open == v.Depth {
			v.count++
			continue
		}
		depth := int(repeat)
		if depth > v.open || define > defined || depth > 0 && define < v.Lists[depth-1] {
			return errDamaged
		}
		for ; depth < v.Depth; depth++ {
			l := &v.lists[depth]
			if define+1 < v.Lists[depth] {
				l.nulls = append(padded(l.nulls, len(l.offsets)), true)
				if v.Structs != nil {
					l.levels = append(padded(l.levels, len(l.offsets)), define)
				}
			}
			if l.offsets = append(l.offsets, int32(v.items(depth))); define < v.Lists[depth] {
				break
			}
		}
		if v.open = depth; depth < v.Depth {
			continue
		}
		if define < defined {
			v.nulls = append(padded(v.nulls, v.count), true)
			if v.Structs != nil {
				v.levels = append(padded(v.levels, v.count), define)
			}
		}
		v.count++
	}
	return nil
}

// spread moves the values that were added last to their places among the leaves from first on.
func (v *values) spread(first int) {
	width := v.width()
	missing := v.count - len(v.fixed)/width
	if missing == 0 {
		return
	}
	v.nulls = padded(v.nulls, v.count)
	nulls, present := v.nulls[first:], v.count-first-missing
	v.fixed = buffers.Extend(v.fixed, missing*width)
	switch data := v.fixed[first*width:]; width {
	case 1:
		spread(data, nulls, present)
	case 2:
		spread(view[uint16](data), nulls, present)
	case 4:
		spread(view[uint32](data), nulls, present)
	default:
		spread(view[uint64](data), nulls, present)
	}
	if v.mayNotFit() {
		v.unfit = buffers.Extend(v.unfit, missing)
		spread(v.unfit[first:], nulls, present)
	}
}

type word interface {
	uint8 | uint16 | uint32 | uint64
}

// spread has no branch, since nulls often fall at random.
func spread[T word](data []T, nulls []bool, present int) {
	for i := len(nulls) - 1; i >= present; i-- {
		keep := 1
		if nulls[i] {
			keep = 0
		}
		present -= keep
		data[i] = data[present] & -T(keep)
	}
}

// finish completes a column whose rows have all been added.
func (v *values) finish() {
	if v.nulls != nil {
		v.nulls = padded(v.nulls, v.count)
	}
	for depth := range v.lists {
		l := &v.lists[depth]
		if l.nulls != nil {
			l.nulls = padded(l.nulls, len(l.offsets))
		}
		l.offsets = append(l.offsets, int32(v.items(depth)))
	}
	for i, unfit := range v.unfit {
		if unfit != 0 && v.Decimal {
			v.fail(i, errDecimal)
		} else if unfit != 0 {
			v.fail(i, errInt96)
		}
	}
}

// locateRows sets the rowSpans.
func (v *values) locateRows() {
	if v.Depth != 1 || v.Kind != record.Tensor || v.nulls != nil {
		return
	}
	offsets, width := v.lists[0].offsets, uint32(v.width())
	v.rowSpans = make([]record.Span, len(offsets)-1)
	for i := range v.rowSpans {
		v.rowSpans[i] = record.Span{Start: uint32(offsets[i]) * width, Size: uint32(offsets[i+1]-offsets[i]) * width}
	}
}
