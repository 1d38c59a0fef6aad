package feed

import (
	"context"
	"errors"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Window is the next segment of each shard that a lane has open. It decides all that the lane reads
// from there on. Checkpoints store it as JSON.
type Window struct {
	// First counts the lane's samples before the window, and Dealt the shards that it has opened.
	First int64 `json:"first"`
	Dealt int64 `json:"dealt"`
	// Pass is that of all the open shards, so that no window holds a sample twice.
	Pass int64       `json:"pass"`
	Open []op.Cursor `json:"open"`
	// Parts stands for Open in a mixture, whose Dealt counts turns.
	Parts []PartPosition `json:"parts,omitempty"`
}

// PartPosition is how far a lane has read one part of a mixture.
type PartPosition struct {
	Read   int64   `json:"read"`
	Window *Window `json:"window,omitempty"`
}

var errDamaged = errors.New("the checkpoint is damaged: it names a shard or a part that the source lacks")

// Precedes reports whether a lane can have come from the window to that count of samples. Nil is the start.
func (w *Window) Precedes(read int64) bool {
	if w == nil {
		return read >= 0
	}
	return min(w.First, w.Dealt, w.Pass) >= 0 && w.First <= read && w.Dealt < 1<<48 && len(w.Open) <= openShards &&
		!slices.ContainsFunc(w.Open, func(c op.Cursor) bool { return c.Shard < 0 || c.Offset < 0 }) &&
		!slices.ContainsFunc(w.Parts, func(p PartPosition) bool { return p.Read > read || !p.Window.Precedes(p.Read) })
}

// windows gives a streamed lane's samples, a whole Window at a time.
type windows interface {
	// next is Lane.Take for a window, which is never empty.
	next() (Slice, error)
	close()
}

// streamedLane cuts slices from windows.
type streamedLane struct {
	windows windows
	read    int64
	current Slice
}

func (f Feed) streamedLane(ctx context.Context, at LaneStart) Lane {
	if len(f.Info.Parts) > 0 {
		return &streamedLane{windows: f.newMixture(ctx, at), read: at.Read}
	}
	deal := shardDeal{count: int64(f.Info.Shards), lane: int64(at.ID), lanes: int64(f.Layout.Lanes), pass: at.Epoch}
	if f.Info.PerRank {
		deal.lanes /= int64(max(f.Layout.World, 1))
		deal.lane %= deal.lanes
	}
	deal.endless, deal.shared = f.Layout.StepsPerEpoch > 0, f.Info.ShareRows && deal.count < deal.lanes
	return &streamedLane{windows: f.newShards(ctx, deal, at), read: at.Read}
}

func (l *streamedLane) Take(n int) (s Slice, err error) {
	refs, err := l.rest()
	if len(refs) > 0 {
		s.Refs, s.Window = refs[:min(n, len(refs))], l.current.Window
		s.Hold.join(l.current.Hold)
		l.read += int64(len(s.Refs))
	}
	return s, err
}

// rest returns the samples that are left in the window. A resumed lane passes over what it had used.
func (l *streamedLane) rest() ([]Ref, error) {
	for l.current.Window == nil || l.read >= l.current.Window.First+int64(len(l.current.Refs)) {
		next, err := l.windows.next()
		if len(next.Refs) == 0 {
			return nil, err
		}
		l.current.Hold.Release()
		l.current = next
	}
	return l.current.Refs[l.read-l.current.Window.First:], nil
}

func (l *streamedLane) Close() {
	l.current.Hold.Release()
	l.windows.close()
}
