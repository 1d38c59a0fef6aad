package feed

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// A segment that no window needs is kept if it may be read again at any time: it is scattered, or it was
// read outside any window, or the source has only a few. The oldest go while both limits are passed.
const (
	fewSegments = 18
	idleBytes   = 512 << 20
)

// Config is what Segments work with.
type Config struct {
	Dataset op.Dataset
	// Extents are the Dataset's Segments, or one of their alternatives.
	Extents []op.Extent
	// Want accepts the fields to load.
	Want   func(field string) bool
	Budget op.Rationed
	// SpillDir is for segments that do not fit the budget.
	SpillDir string
	// Retried is called for each load that is tried again.
	Retried func()
	Log     *slog.Logger
	// Seed, Rank and WorldSize are the loader's.
	Seed            uint64
	Rank, WorldSize int
}

// Segments loads a source's segments, each once for all who need it at the time. It is safe for concurrent use.
type Segments struct {
	cfg      Config
	source   op.Segmented
	streamed bool
	extents  extents
	spill    spill
	// working bounds the memory of the loads in progress to workingBytes, unless one needs more.
	working      *semaphore.Weighted
	workingBytes int64
	usualSize    atomic.Int64 // of the segments that were loaded lately

	life       context.Context
	end        context.CancelFunc
	goroutines sync.WaitGroup

	mu        sync.Mutex
	segments  map[int64]*segment // by number: that of the extent, or a running one if the source is streamed
	streamedN int64
	idle      list.List // of *segment, the oldest first
	idleSize  int64
}

// segment's fields are guarded by the mutex of its Segments.
type segment struct {
	number  int64
	pins    int
	load    *load // nil until it is first wanted
	planned bool  // it has been in a window
	// window is the latest to have the segment as its own, until the segment is read.
	window *lease
	idle   *list.Element
}

// load is the outcome of loading a segment, once done is closed.
type load struct {
	done chan struct{}
	kept
	err error
}

// kept is a segment's samples, and where they are.
type kept struct {
	data  op.Segment
	place place
}

// Open returns nil if all samples are read by index.
func Open(cfg Config) (*Segments, error) {
	s := &Segments{cfg: cfg, streamed: cfg.Dataset.Info().Shards > 0, extents: newExtents(cfg.Extents), segments: map[int64]*segment{}}
	if !s.streamed && len(s.extents.list) == 0 {
		return nil, nil
	}
	var ok bool
	if s.source, ok = cfg.Dataset.(op.Segmented); !ok {
		return nil, errors.New("it reports segments or shards, but has no Load method")
	}
	s.spill.budget, s.spill.dir, s.spill.log = cfg.Budget, cfg.SpillDir, cfg.Log
	s.workingBytes = cfg.Budget.Ration()/4 + 1
	s.working = semaphore.NewWeighted(s.workingBytes)
	s.life, s.end = context.WithCancel(context.Background())
	return s, nil
}

// pin keeps a segment, loaded or not. The caller holds the mutex.
func (s *Segments) pin(number int64) *segment {
	seg := s.segments[number]
	if seg == nil {
		seg = &segment{number: number}
		s.segments[number] = seg
	}
	s.wake(seg)
	seg.pins++
	return seg
}

func (s *Segments) wake(seg *segment) {
	if seg.idle != nil {
		s.idle.Remove(seg.idle)
		seg.idle = nil
		s.idleSize -= seg.load.place.size
	}
}

func (s *Segments) unpin(segments ...*segment) {
	var dropped []*load
	drop := func(seg *segment) {
		s.wake(seg)
		delete(s.segments, seg.number)
		if seg.load != nil && seg.load.err == nil {
			dropped = append(dropped, seg.load)
		}
	}
	s.mu.Lock()
	for _, seg := range segments {
		seg.pins--
		switch {
		case seg.pins > 0:
		case s.worthKeeping(seg):
			seg.idle, seg.window = s.idle.PushBack(seg), nil
			s.idleSize += seg.load.place.size
		default:
			drop(seg)
		}
	}
	for s.idle.Len() > 0 && (s.life.Err() != nil || s.idle.Len() > fewSegments && s.idleSize > idleBytes) {
		drop(s.idle.Front().Value.(*segment))
	}
	s.mu.Unlock()
	for _, l := range dropped {
		l.place.free(l.data)
	}
}

func (s *Segments) worthKeeping(seg *segment) bool {
	if s.streamed || seg.load == nil || seg.load.err != nil {
		return false
	}
	return !seg.planned || s.extents.list[seg.number].Scatter || len(s.extents.list) <= fewSegments
}

// start loads a pinned segment, unless that is done or under way. The caller holds the mutex.
func (s *Segments) start(seg *segment) *load {
	if seg.load != nil {
		return seg.load
	}
	l := &load{done: make(chan struct{})}
	if s.streamed || s.life.Err() != nil {
		l.err = op.Fatal(errors.New("its segment is not held any more"))
		close(l.done)
		return l
	}
	seg.load = l
	seg.pins++
	s.goroutines.Go(func() {
		defer s.unpin(seg)
		defer close(l.done)
		extent := s.extents.list[seg.number]
		l.kept, _, l.err = s.fetch(s.life, op.Cursor{Offset: extent.First}, op.Pass{})
		if l.err == nil && int64(l.data.Len()) != extent.Len {
			l.err = op.Fatal(fmt.Errorf("the segment at sample %d has %d samples, but the source listed %d", extent.First, l.data.Len(), extent.Len))
			l.place.free(l.data)
			l.kept = kept{}
		}
		if op.IsFatal(l.err) {
			// The fault may have passed by the time that the run is started again.
			s.mu.Lock()
			defer s.mu.Unlock()
			seg.load = nil
		}
	})
	return l
}

// startIfPinned returns the segment's load, or none if nobody needs it any more.
func (s *Segments) startIfPinned(seg *segment) []*load {
	s.mu.Lock()
	defer s.mu.Unlock()
	if seg.pins == 0 {
		return nil
	}
	return []*load{s.start(seg)}
}

// adopt keeps a streamed segment, and returns it pinned.
func (s *Segments) adopt(got kept) *segment {
	l := &load{done: make(chan struct{}), kept: got}
	close(l.done)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streamedN = s.streamedN%(1<<31-1) + 1
	seg := s.pin(s.streamedN)
	seg.load = l
	return seg
}

func (s *Segments) keep(data op.Segment) place {
	p := s.spill.keep(data)
	s.usualSize.Store(max(p.size, s.usualSize.Load()*7/8, 1))
	return p
}

// hasRoom reports whether that many more segments are likely to fit in memory.
func (s *Segments) hasRoom(segments int) bool {
	bytes := int64(segments) * s.usualSize.Load()
	return s.cfg.Budget.Reserve(bytes) && s.cfg.Budget.Reserve(-bytes)
}

// Close stops the loads and waits for them. A segment that is still held goes when it is released.
func (s *Segments) Close() {
	if s == nil {
		return
	}
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.unpin()
	s.goroutines.Wait()
}
