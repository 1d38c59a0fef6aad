package feed

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// rowBits is the part of a streamed sample's Index that is its row. The rest is its segment's number.
const rowBits = 32

// ErrNoSegment says that some samples have to be read one by one.
var ErrNoSegment = errors.New("the samples do not lie in a few segments")

// Rows says where samples lie: the i-th is row Row[i] of Segments[Segment[i]].
type Rows struct {
	Segments     []op.Segment
	Segment, Row []int32

	used use
}

// Release lets the segments go.
func (r Rows) Release() { r.used.release() }

// Locate finds n samples in their segments, and waits until those are loaded. The caller should hold no CPU grant.
func (s *Segments) Locate(ctx context.Context, n int, index func(i int) int64) (Rows, error) {
	const mostLoads = 64
	if s == nil {
		return Rows{}, ErrNoSegment
	}
	rows, numbers := s.sort(n, index)
	if slices.Contains(numbers, -1) || s.missing(numbers) > mostLoads {
		return Rows{}, ErrNoSegment
	}
	rows.used = s.use(numbers)
	for _, l := range rows.used.loads {
		if err := l.wait(ctx); err != nil {
			rows.Release()
			return Rows{}, err
		}
		rows.Segments = append(rows.Segments, l.data)
	}
	return rows, nil
}

// sort fills Segment and Row, and returns the numbers of the segments. That of samples with none is -1.
func (s *Segments) sort(n int, index func(i int) int64) (rows Rows, numbers []int64) {
	both := make([]int32, 2*n)
	rows.Segment, rows.Row = both[:n:n], both[n:]
	var recent [256]int32 // a guess at each number's place
	places := map[int64]int32{}
	for i := range n {
		row := index(i)
		number := row >> rowBits
		if !s.streamed {
			number = s.extents.find(row)
			row -= s.extents.list[max(number, 0)].First
		}
		place := &recent[uint8(number)]
		if i == 0 || numbers[*place] != number {
			known, ok := places[number]
			if !ok {
				known, numbers = int32(len(numbers)), append(numbers, number)
				places[number] = known
			}
			*place = known
		}
		rows.Segment[i], rows.Row[i] = *place, int32(row)
	}
	return rows, numbers
}

func (s *Segments) missing(numbers []int64) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, number := range numbers {
		if seg := s.segments[number]; seg == nil || seg.load == nil && !seg.planned {
			n++
		}
	}
	return n
}

// use is segments that are pinned for a read.
type use struct {
	owner  *Segments
	pinned []*segment
	loads  []*load
}

// use starts the loads of some segments, and of the windows that they are the first to be read in.
func (s *Segments) use(numbers []int64) use {
	u := use{s, make([]*segment, len(numbers)), make([]*load, len(numbers))}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, number := range numbers {
		seg := s.pin(number)
		u.pinned[i], u.loads[i] = seg, s.start(seg)
		if w := seg.window; w != nil && !w.started && s.life.Err() == nil {
			w.started = true
			s.goroutines.Go(w.prefetch)
		}
		seg.window = nil
	}
	return u
}

func (u use) release() {
	for _, l := range u.loads {
		select {
		case <-l.done:
			l.place.rest()
		default:
		}
	}
	u.owner.unpin(u.pinned...)
}

func (l *load) wait(ctx context.Context) error {
	select {
	case <-l.done:
		return l.err
	case <-ctx.Done():
		return op.Fatal(ctx.Err())
	}
}

// Reader is the source as a Dataset whose Read gives any sample, from its segment if it has one.
// It is Versioned if the source is.
func (s *Segments) Reader(source op.Dataset) op.Dataset {
	if s == nil {
		return source
	}
	r := reader{source, s}
	if versions, ok := source.(op.Versioned); ok {
		return struct {
			reader
			op.Versioned
		}{r, versions}
	}
	return r
}

type reader struct {
	op.Dataset
	segments *Segments
}

func (r reader) Read(ctx context.Context, c *op.Chunk, want func(string) bool) error {
	const atOnce = 16
	live := slices.Collect(c.Live())
	found, numbers := r.segments.sort(len(live), func(i int) int64 { return live[i].Index })
	groups := group(live, found, len(numbers))
	if at := slices.Index(numbers, -1); at >= 0 {
		if err := r.readByIndex(ctx, c, groups[at], want); err != nil {
			return err
		}
		numbers, groups = slices.Delete(numbers, at, at+1), slices.Delete(groups, at, at+1)
	}
	for from := 0; from < len(numbers); from += atOnce {
		to := min(from+atOnce, len(numbers))
		if err := r.readSegments(ctx, c, numbers[from:to], groups[from:to]); err != nil {
			return err
		}
	}
	return nil
}

// group lists the items of each segment.
func group(items []*op.Item, found Rows, segments int) [][]op.Row {
	counts := make([]int, segments)
	for _, n := range found.Segment {
		counts[n]++
	}
	groups, rest := make([][]op.Row, segments), make([]op.Row, len(items))
	for n, count := range counts {
		groups[n], rest = rest[:0:count], rest[count:]
	}
	for i, n := range found.Segment {
		groups[n] = append(groups[n], op.Row{N: int(found.Row[i]), Item: items[i]})
	}
	return groups
}

func (r reader) readSegments(ctx context.Context, c *op.Chunk, numbers []int64, groups [][]op.Row) error {
	used := r.segments.use(numbers)
	defer used.release()
	for n, l := range used.loads {
		var err error
		if fault := l.wait(ctx); fault == nil {
			err = l.data.Read(ctx, c, groups[n])
		} else {
			r.fail(ctx, c, groups[n], fault)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// fail gives a segment's fault to its items. It asks for their keys only if storage is still answering.
func (r reader) fail(ctx context.Context, c *op.Chunk, rows []op.Row, fault error) {
	if !op.IsFatal(fault) {
		_ = r.readByIndex(ctx, c, rows, func(string) bool { return false }) // At worst they have no keys.
	}
	for _, row := range rows {
		row.Item.Fail(op.SourceStep, fault)
	}
}

func (r reader) readByIndex(ctx context.Context, c *op.Chunk, rows []op.Row, want func(string) bool) error {
	own := op.Chunk{Memory: c.Memory, LeaveUnread: c.LeaveUnread, Items: make([]op.Item, len(rows))}
	for i, row := range rows {
		own.Items[i] = *row.Item
	}
	err := r.Dataset.Read(ctx, &own, want)
	for i, row := range rows {
		*row.Item = own.Items[i]
	}
	return err
}
