package feed

import (
	"context"
	"io"
	"time"
)

// Lane names the samples of one lane, in their order. Lane i of n reads positions i, i+n, i+2n and so
// on: of samples, or of shards if the source is streamed. It is for one goroutine.
type Lane interface {
	// Take returns up to n further samples. It never waits: if they are still being found it returns none,
	// and the Wake channel gets a signal later. It returns io.EOF at the end of an exact pass.
	Take(n int) (Slice, error)
	Close()
}

// Slice is consecutive samples of a lane. Whoever takes it releases its Hold.
type Slice struct {
	Refs []Ref
	Hold Hold
	// Window is where a lane of a streamed source can start to get to these samples.
	Window *Window
}

// LaneStart says where a Lane starts.
type LaneStart struct {
	ID    int
	Epoch int64
	// Read counts the samples that it has given before, and Window is that of the last, if it has one.
	Read   int64
	Window *Window

	Prefetch Prefetch
	// Wake has room for one signal.
	Wake chan<- struct{}
	// Busy, if set, is told the time that each streamed segment took to load.
	Busy func(time.Duration)
}

// Lane starts one. With StepsPerEpoch it is endless, and otherwise it reads the epoch's pass.
func (f Feed) Lane(ctx context.Context, at LaneStart) Lane {
	if f.Streamed() {
		return f.streamedLane(ctx, at)
	}
	l := &indexedLane{cursor: f.Cursor(at.Prefetch), step: int64(f.Layout.Lanes), end: -1}
	l.position = at.Read*l.step + int64(at.ID)
	if f.Layout.StepsPerEpoch == 0 {
		l.position += at.Epoch * f.Layout.Samples
		l.end = (at.Epoch + 1) * f.Layout.Samples
	}
	return l
}

// Pass is the one that the lane is in.
func (at LaneStart) Pass(l *Layout) int64 {
	switch {
	case at.Window != nil:
		return at.Window.Pass
	case l.StepsPerEpoch == 0:
		return at.Epoch
	}
	return (at.Read*int64(l.Lanes) + int64(at.ID)) / l.Samples
}

type indexedLane struct {
	cursor              *Cursor
	position, step, end int64 // end is -1 if there is none
}

func (l *indexedLane) Take(n int) (Slice, error) {
	s := Slice{Refs: make([]Ref, 0, n)}
	for ; len(s.Refs) < n && (l.end < 0 || l.position < l.end); l.position += l.step {
		s.Refs = append(s.Refs, l.cursor.Ref(l.position, &s.Hold))
	}
	if len(s.Refs) == 0 {
		return s, io.EOF
	}
	return s, nil
}

func (l *indexedLane) Close() { l.cursor.Close() }
