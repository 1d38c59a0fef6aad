package feed

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/op"
)

const (
	// openShards is how many shards a lane that shuffles reads at once: enough to mix shards that are
	// sorted by class.
	openShards = 8
	// segmentsAhead is enough to hide the moment at which a shard asks an object store for more.
	segmentsAhead = 4
)

// shardDeal says which of a range of shards a lane reads.
type shardDeal struct {
	first, count int64
	lane, lanes  int64
	// An endless lane's positions count on from pass to pass. Any other reads only the given pass.
	endless bool
	pass    int64
	salt    int64 // as in passes
	// shared says that every lane reads every shard, and keeps its own share of the samples.
	shared bool
}

// position is that of the lane's n-th shard, if it has that many.
func (d shardDeal) position(n int64) (int64, bool) {
	if !d.shared {
		n = n*d.lanes + d.lane
	}
	if d.endless {
		return n, true
	}
	return d.pass*d.count + n, n < d.count
}

// shards makes a lane's windows from the next segment of each shard that it has open.
type shards struct {
	ctx      context.Context
	segments *Segments
	deal     shardDeal
	order    passes
	lane     LaneStart
	// width is how many shards are open at once. With no shuffle it is one, which keeps the order that an index gives.
	width int

	at Window
	// readers are those of at.Open, and then those of the shards that will be opened next.
	readers   []*shardReader
	lastDealt int64 // at.Dealt after the last window that had samples
	err       error
}

func (f Feed) newShards(ctx context.Context, deal shardDeal, at LaneStart) *shards {
	order := shuffle.Order{Info: op.DatasetInfo{Len: deal.count}, Steps: f.Order.Steps}
	s := &shards{ctx: ctx, segments: f.Segments, deal: deal, lane: at, width: 1}
	s.order = passes{order: order, length: deal.count, salt: deal.salt}
	if order.Shuffles() {
		s.width = openShards
	}
	if at.Window != nil {
		s.at, s.lastDealt = *at.Window, at.Window.Dealt
	}
	if slices.ContainsFunc(s.at.Open, func(c op.Cursor) bool { return int64(c.Shard) < deal.first || int64(c.Shard) >= deal.first+deal.count }) {
		s.err = errDamaged
	}
	return s
}

func (s *shards) next() (Slice, error) {
	barren := 64 * s.deal.count
	if s.deal.shared {
		barren *= s.deal.lanes
	}
	for s.err == nil {
		s.open()
		switch {
		case len(s.at.Open) == 0:
			s.err = io.EOF
		case s.at.Dealt-s.lastDealt > barren:
			s.err = fmt.Errorf("lane %d gets only empty shards, so the epoch can never be filled; remove those, or shuffle", s.deal.lane)
		case !s.ready():
			return Slice{}, nil
		default:
			if window := s.take(); len(window.Refs) > 0 {
				s.lastDealt = s.at.Dealt
				return window, nil
			}
		}
	}
	return Slice{}, s.err
}

// shard is the lane's n-th, and the pass that it belongs to.
func (s *shards) shard(n int64) (start op.Cursor, pass int64, ok bool) {
	position, ok := s.deal.position(n)
	if !ok {
		return start, 0, false
	}
	ref, _ := s.order.at(position)
	return op.Cursor{Shard: int(s.deal.first + ref.Index)}, ref.Pass, true
}

// open fills the window up with further shards, and starts their readers.
func (s *shards) open() {
	for len(s.at.Open) < s.width {
		start, pass, ok := s.shard(s.at.Dealt)
		if !ok || len(s.at.Open) > 0 && pass != s.at.Pass {
			break
		}
		s.at.Pass, s.at.Open = pass, append(slices.Clip(s.at.Open), start)
		s.at.Dealt++
	}
	for len(s.readers) < len(s.at.Open) {
		s.read(s.at.Open[len(s.readers)])
	}
	s.readAhead()
}

// readAhead starts on the shards that come next in the pass, so that several are always being read.
func (s *shards) readAhead() {
	const mostWaiting = 3 * openShards
	busy := 0
	for _, r := range s.readers {
		if !r.ended.Load() {
			busy++
		}
	}
	for ; s.lane.Prefetch.On && busy < max(s.width, min(s.lane.Prefetch.Workers, openShards)); busy++ {
		waiting := len(s.readers) - len(s.at.Open)
		start, pass, ok := s.shard(s.at.Dealt + int64(waiting))
		if !ok || pass != s.at.Pass || waiting >= mostWaiting {
			return
		}
		s.read(start)
	}
}

func (s *shards) read(from op.Cursor) {
	depth := 0
	if s.lane.Prefetch.On {
		// One open shard keeps many cores busy only if the next ones are read far ahead.
		depth = max(segmentsAhead, s.lane.Prefetch.Workers/s.width)
	}
	pass := op.Pass{Number: s.at.Pass, Shuffled: s.width > 1, Shared: s.deal.shared}
	s.readers = append(s.readers, s.segments.readShard(s.ctx, from, pass, depth, s.lane))
}

func (s *shards) ready() bool {
	ready := true
	for _, r := range s.readers[:len(s.at.Open)] {
		ready = r.ready() && ready
	}
	return ready
}

// take makes the window from a segment of each open shard, and moves on. After a fault it is empty.
func (s *shards) take() Slice {
	start, waiting := s.at, s.readers[len(s.at.Open):]
	var pinned []*segment
	var indexes []int64
	var readers []*shardReader
	s.at.Open, start.Open = nil, slices.Clone(start.Open)
	for i, r := range s.readers[:len(start.Open)] {
		got := r.take()
		start.Open[i].Sum = got.sum
		if got.err != nil && s.err == nil {
			s.err = got.err
		}
		if got.segment != nil {
			pinned, indexes = append(pinned, got.segment), s.appendRows(indexes, got, start.Open[i])
		}
		if got.next == nil {
			r.close()
			continue
		}
		s.at.Open, readers = append(s.at.Open, *got.next), append(readers, r)
	}
	s.readers = append(readers, waiting...)
	s.at.First += int64(len(indexes))
	window := Slice{Window: &start, Hold: Hold{[]*lease{s.segments.newLease(pinned)}}}
	if s.err != nil || len(indexes) == 0 {
		window.Hold.Release()
		return Slice{}
	}
	window.Refs = s.arrange(indexes, start)
	return window
}

func (s *shards) appendRows(indexes []int64, got loaded, at op.Cursor) []int64 {
	row, step := int64(0), int64(1)
	if s.deal.shared {
		turn := op.Derive(op.Derive(uint64(s.at.Pass+s.deal.salt), uint64(at.Shard)), uint64(at.Offset))
		row, step = (s.deal.lane+int64(turn>>1)%s.deal.lanes)%s.deal.lanes, s.deal.lanes
	}
	for ; row < int64(got.rows); row += step {
		indexes = append(indexes, got.segment.number<<rowBits|row)
	}
	return indexes
}

// arrange shuffles a window's samples as the shards are shuffled.
func (s *shards) arrange(indexes []int64, start Window) []Ref {
	order := shuffle.Order{Info: op.DatasetInfo{Len: int64(len(indexes))}, Steps: s.order.order.Steps}
	walk := order.Pass(int64(op.Derive(op.Derive(uint64(start.Pass+s.deal.salt), uint64(s.deal.lane)), uint64(start.First))))
	refs := make([]Ref, len(indexes))
	for i := range refs {
		pick, _ := walk(int64(i))
		refs[i].Index, refs[i].Pass = indexes[pick.Index], start.Pass
	}
	return refs
}

func (s *shards) close() {
	for _, r := range s.readers {
		r.close()
	}
	s.readers = nil
}
