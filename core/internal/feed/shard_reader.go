package feed

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// shardReader loads one shard's segments in turn, on a goroutine of its own.
type shardReader struct {
	queue chan loaded
	// wanted is set while the lane waits for this shard, which is then read whatever the budget says.
	wanted atomic.Bool
	ended  atomic.Bool
	poke   chan struct{}
	close  context.CancelFunc
}

// loaded is a pinned segment of a streamed source, or a fault.
type loaded struct {
	segment *segment
	rows    int
	sum     uint64 // as in op.Summed
	next    *op.Cursor
	err     error
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// readShard reads up to depth segments ahead, and wakes the lane after each. The reader must be closed.
func (s *Segments) readShard(ctx context.Context, from op.Cursor, pass op.Pass, depth int, lane LaneStart) *shardReader {
	r := &shardReader{queue: make(chan loaded, max(depth, 1)), poke: make(chan struct{}, 1)}
	ctx, r.close = context.WithCancel(ctx)
	s.goroutines.Go(func() {
		defer context.AfterFunc(s.life, r.close)()
		at := &from
		for at != nil && r.awaitRoom(ctx, s, depth) {
			var got loaded
			start := time.Now()
			got, at = s.loadNext(ctx, *at, pass)
			if lane.Busy != nil {
				lane.Busy(time.Since(start))
			}
			r.ended.Store(at == nil)
			r.queue <- got
			signal(lane.Wake)
		}
		if at != nil && at.Reader != nil {
			_ = at.Reader.Close() // Nothing more is wanted from it.
		}
		<-ctx.Done()
		r.discard(s)
	})
	return r
}

func (s *Segments) loadNext(ctx context.Context, at op.Cursor, pass op.Pass) (loaded, *op.Cursor) {
	fetched, next, err := s.fetch(ctx, at, pass)
	if err != nil {
		return loaded{err: err}, nil
	}
	got := loaded{rows: fetched.data.Len(), segment: s.adopt(fetched)}
	if summed, ok := fetched.data.(op.Summed); ok {
		got.sum = summed.Sum()
	}
	if next != nil {
		got.next = &op.Cursor{Shard: next.Shard, Offset: next.Offset, State: next.State}
	}
	return got, next
}

func (r *shardReader) awaitRoom(ctx context.Context, s *Segments, depth int) bool {
	for ctx.Err() == nil {
		// Reading ahead leaves room for the windows that are needed now.
		if n := len(r.queue); n == 0 && r.wanted.Load() || n < depth && s.hasRoom(2*openShards) {
			return true
		}
		select {
		case <-r.poke:
		case <-ctx.Done():
		}
	}
	return false
}

// discard is for after the reader is closed, or the lane's context has ended.
func (r *shardReader) discard(s *Segments) {
	for {
		select {
		case got := <-r.queue:
			if got.segment != nil {
				s.unpin(got.segment)
			}
		default:
			return
		}
	}
}

// ready reports whether there is a segment to take, and asks for one if not.
func (r *shardReader) ready() bool {
	if len(r.queue) > 0 {
		return true
	}
	r.wanted.Store(true)
	signal(r.poke)
	return false
}

func (r *shardReader) take() loaded {
	r.wanted.Store(false)
	defer signal(r.poke)
	select {
	case got := <-r.queue:
		return got
	default: // It has been discarded since it was ready.
		return loaded{err: context.Canceled}
	}
}
