package collate

import (
	"math"
	"runtime"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// Picks chooses rows among several columns: the i-th is row Row[i] of column Part[i].
type Picks struct{ Part, Row []int32 }

// Gather copies rows into one column, whose Data comes from alloc. It reports false if the parts are not of one
// type, or if the result would be too large for Spans.
func Gather(parts []*record.Column, picks Picks, alloc func(n int) []byte) (record.Column, bool) {
	out, ok := typeOf(parts)
	if !ok {
		return out, false
	}
	out.Nulls = gatherNulls(parts, picks, alloc)
	if parts[0].Spans != nil {
		return out, gatherSpans(&out, parts, picks, alloc)
	}
	size := out.RowSize()
	out.Data = alloc(size * len(picks.Row))
	switch size {
	case 1:
		gatherElements[uint8](out.Data, parts, picks)
	case 2:
		gatherElements[uint16](out.Data, parts, picks)
	case 4:
		gatherElements[uint32](out.Data, parts, picks)
	case 8:
		gatherElements[uint64](out.Data, parts, picks)
	default:
		for i, row := range picks.Row {
			copy(out.Data[i*size:][:size], parts[picks.Part[i]].Data[int(row)*size:])
		}
	}
	return out, true
}

// typeOf returns an empty column like the parts, and reports whether they are all alike.
func typeOf(parts []*record.Column) (record.Column, bool) {
	first := parts[0]
	differs := func(c *record.Column) bool {
		return c.Kind != first.Kind || c.DType != first.DType || c.Shape != first.Shape || (c.Spans == nil) != (first.Spans == nil)
	}
	return record.Column{Kind: first.Kind, DType: first.DType, Shape: first.Shape}, !slices.ContainsFunc(parts, differs)
}

// EstimateSize is about how many bytes Gather takes. Where rows differ in size, it judges by a few.
func EstimateSize(parts []*record.Column, picks Picks) int64 {
	const looks = 32
	var bytes, seen int64
	for i := 0; i < len(picks.Row); i += len(picks.Row)/looks + 1 {
		c := parts[picks.Part[i]]
		if c.Spans == nil {
			return int64(c.RowSize()) * int64(len(picks.Row))
		}
		bytes += int64(c.Spans[picks.Row[i]].Size)
		seen++
	}
	return bytes / max(seen, 1) * int64(len(picks.Row))
}

// Prefetch reads columns in order if that many rows will be gathered from most of their cache lines. That
// is several times as fast as missing the cache on each line in turn.
func Prefetch(parts []*record.Column, rows int) {
	const line = 64
	size := 0
	for _, c := range parts {
		size += max(len(c.Data), 8*len(c.Spans))
	}
	if size > rows*line {
		return
	}
	for _, c := range parts {
		touch(c.Data, line)
		touch(c.Nulls, line)
		touch(c.Spans, line/8)
	}
}

func touch[T comparable](elements []T, step int) {
	var zero T
	zeros := 0
	for i := 0; i < len(elements); i += step {
		if elements[i] == zero {
			zeros++
		}
	}
	runtime.KeepAlive(zeros)
}

func gatherElements[T record.Element](data []byte, parts []*record.Column, picks Picks) {
	from := make([][]T, len(parts))
	for i, c := range parts {
		from[i] = record.Elements[T](record.Value{Data: c.Data})
	}
	pick(record.Elements[T](record.Value{Data: data}), from, picks)
}

func pick[T any](to []T, from [][]T, picks Picks) {
	part, row := picks.Part[:len(to)], picks.Row[:len(to)]
	for i := range to {
		to[i] = from[part[i]][row[i]]
	}
}

func gatherNulls(parts []*record.Column, picks Picks, alloc func(n int) []byte) []bool {
	from, some := make([][]bool, len(parts)), false
	for i, c := range parts {
		from[i], some = c.Nulls, some || c.Nulls != nil
	}
	if !some {
		return nil
	}
	nulls := record.Elements[bool](record.Value{Data: alloc(len(picks.Row))})
	part := picks.Part[:len(nulls)]
	for i, row := range picks.Row[:len(nulls)] {
		own := from[part[i]]
		nulls[i] = own != nil && own[row]
	}
	if !slices.Contains(nulls, true) {
		return nil
	}
	return nulls
}

func gatherSpans(out *record.Column, parts []*record.Column, picks Picks, alloc func(n int) []byte) bool {
	from := make([][]record.Span, len(parts))
	for i, c := range parts {
		from[i] = c.Spans
	}
	out.Spans = make([]record.Span, len(picks.Row))
	pick(out.Spans, from, picks)
	size := 0
	var ends byte // Reading both ends of each row here lets the misses of the cache overlap, which those of the copies do not.
	for i, span := range out.Spans {
		size += int(span.Size)
		if data := parts[picks.Part[i]].Data; len(data) > 0 {
			ends += data[min(int(span.Start), len(data)-1)] + data[min(int(span.Start+span.Size), len(data)-1)]
		}
	}
	runtime.KeepAlive(ends)
	if size > math.MaxInt32/8 { // A step may widen each byte to 8.
		return false
	}
	out.Data = alloc(size)
	at := 0
	for i, span := range out.Spans {
		out.Spans[i].Start = uint32(at)
		at += copy(out.Data[at:], parts[picks.Part[i]].Data[span.Start:][:span.Size])
	}
	return true
}
