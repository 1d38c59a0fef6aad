package collate

import (
	"math/bits"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// Sweep gathers the same rows from many columns. It reads each column from front to back and scatters the values
// in a buffer that stays in the CPU's cache, which costs much less than a cache miss for each value.
// The zero value is ready, and keeps its memory from one Plan to the next.
type Sweep struct {
	// moves are those of each part in turn, and ends says where each part's stop.
	moves  []move
	ends   []int
	starts []int32
	data   []uint64
	nulls  []bool
}

type move struct{ from, to uint32 }

// Plan sorts the picks roughly by where they lie, given the number of rows in each part.
func (s *Sweep) Plan(picks Picks, lengths []int) {
	const picksPerBucket = 8
	total := 0
	for _, n := range lengths {
		total += n
	}
	shift := bits.Len(uint(total*picksPerBucket/max(len(picks.Row), 1)) / 2)
	firstBucket := make([]int32, len(lengths)+1)
	for part, n := range lengths {
		firstBucket[part+1] = firstBucket[part] + int32(n>>shift) + 1
	}
	s.starts = resized(s.starts, int(firstBucket[len(lengths)])+1)
	starts := s.starts
	clear(starts)
	for i, row := range picks.Row {
		starts[firstBucket[picks.Part[i]]+row>>shift+1]++
	}
	for i := 1; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	s.ends = s.ends[:0]
	for _, bucket := range firstBucket[1:] {
		s.ends = append(s.ends, int(starts[bucket]))
	}
	s.moves = resized(s.moves, len(picks.Row))
	for i, row := range picks.Row {
		next := &starts[firstBucket[picks.Part[i]]+row>>shift]
		s.moves[*next] = move{uint32(row), uint32(i)}
		*next++
	}
}

func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// Gather returns the planned rows, which are good until the next call. It reports false unless the parts hold
// single numbers of one type.
func (s *Sweep) Gather(parts []*record.Column) (record.Column, bool) {
	out, ok := typeOf(parts)
	if !ok || parts[0].Spans != nil || out.Shape.Rank() > 0 {
		return out, false
	}
	n, size := len(s.moves), out.RowSize()
	s.data = resized(s.data, n)
	out.Data = record.NewTensor(s.data).Data[:n*size]
	switch size {
	case 1:
		sweepNumbers[uint8](s, out.Data, parts)
	case 2:
		sweepNumbers[uint16](s, out.Data, parts)
	case 4:
		sweepNumbers[uint32](s, out.Data, parts)
	default:
		sweepNumbers[uint64](s, out.Data, parts)
	}
	for i, c := range parts {
		if c.Nulls == nil {
			continue
		}
		if out.Nulls == nil {
			s.nulls = resized(s.nulls, n)
			out.Nulls = s.nulls
			clear(out.Nulls)
		}
		scatter(out.Nulls, c.Nulls, s.movesOf(i))
	}
	return out, true
}

func (s *Sweep) movesOf(part int) []move {
	if part == 0 {
		return s.moves[:s.ends[0]]
	}
	return s.moves[s.ends[part-1]:s.ends[part]]
}

func sweepNumbers[T record.Element](s *Sweep, data []byte, parts []*record.Column) {
	for i, c := range parts {
		scatter(record.Elements[T](record.Value{Data: data}), record.Elements[T](record.Value{Data: c.Data}), s.movesOf(i))
	}
}

func scatter[T any](to, from []T, moves []move) {
	for _, m := range moves {
		to[m.to] = from[m.from]
	}
}

// CopyRows copies n rows of a column that has no Spans.
func CopyRows(c record.Column, first, n int, alloc func(n int) []byte) record.Column {
	size, data, nulls := c.RowSize(), c.Data, c.Nulls
	c.Data, c.Nulls = alloc(n*size), nil
	copy(c.Data, data[first*size:])
	if nulls != nil && slices.Contains(nulls[first:][:n], true) {
		c.Nulls = record.Elements[bool](record.Value{Data: alloc(n)})
		copy(c.Nulls, nulls[first:])
	}
	return c
}
