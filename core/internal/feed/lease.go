package feed

import (
	"slices"
	"sync/atomic"

	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
)

// Hold keeps the segments of some samples from being dropped before those are read. The zero value holds none.
type Hold struct{ leases []*lease }

func (h *Hold) add(l *lease) {
	if !slices.Contains(h.leases, l) {
		l.users.Add(1)
		h.leases = append(h.leases, l)
	}
}

func (h *Hold) join(other Hold) {
	for _, l := range other.leases {
		h.add(l)
	}
}

// Absorb makes h hold what other does, and leaves that empty.
func (h *Hold) Absorb(other *Hold) {
	h.join(*other)
	other.Release()
}

// Release leaves h empty.
func (h *Hold) Release() {
	for _, l := range h.leases {
		l.release()
	}
	h.leases = nil
}

// Prefetch says what may be loaded before it is read.
type Prefetch struct {
	// On allows for more than the window that is being read.
	On bool
	// Cached, if set, reports whether a sample will come from a cache, and so needs no segment.
	Cached func(index int64) bool
	// Workers is how many cores one lane may keep busy.
	Workers int
}

// lease pins the segments of one window, and of the next.
type lease struct {
	owner  *Segments
	pinned []*segment
	users  atomic.Int32

	// samples has one index for each of pinned, of which the first own are the window's.
	samples []int64
	own     int
	ahead   Prefetch
	started bool // under the owner's mutex
}

func (s *Segments) newLease(pinned []*segment) *lease {
	l := &lease{owner: s, pinned: pinned}
	l.users.Store(1)
	return l
}

func (l *lease) release() {
	if l.users.Add(-1) == 0 {
		l.owner.unpin(l.pinned...)
	}
}

// leaseWindow loads nothing, since a cache may have the samples. The first read of one starts the loads.
// Segments that are no longer than stride may be stepped over, and so are not fetched ahead.
func (s *Segments) leaseWindow(w *shuffle.Window, stride int64, ahead Prefetch) *lease {
	l := s.newLease(nil)
	l.ahead = ahead
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, index := range slices.Concat(w.Samples, w.Next) {
		n, own := s.extents.find(index), i < len(w.Samples)
		if n < 0 || !own && (!ahead.On || s.extents.list[n].Len <= stride) {
			continue
		}
		seg := s.pin(n)
		seg.planned = true
		l.pinned, l.samples = append(l.pinned, seg), append(l.samples, index)
		if own {
			l.own++
			seg.window = l
		}
	}
	return l
}

// prefetch loads the window's segments side by side, and then the next ones if they are likely to fit in memory.
func (l *lease) prefetch() {
	s := l.owner
	start := func(from, to int) (started []*load) {
		for i := from; i < to; i++ {
			if l.ahead.Cached == nil || !l.ahead.Cached(l.samples[i]) {
				started = append(started, s.startIfPinned(l.pinned[i])...)
			}
		}
		return started
	}
	first := s.usualSize.Load() == 0
	for _, own := range start(0, l.own) {
		if first { // The first batch waits for these, and their size is not known yet.
			<-own.done
		}
	}
	if s.hasRoom(len(l.pinned) - l.own) {
		start(l.own, len(l.pinned))
	}
}
