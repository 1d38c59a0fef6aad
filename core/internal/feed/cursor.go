package feed

import (
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
)

// passes finds the samples at positions that count on from pass to pass.
type passes struct {
	order  shuffle.Order
	length int64
	// salt is added to each pass's number, to give another order.
	salt int64

	pass, start int64
	walk        shuffle.Walk
}

func (p *passes) at(position int64) (Ref, *shuffle.Window) {
	if p.walk == nil || position < p.start || position-p.start >= p.length {
		p.pass = position / p.length
		p.start, p.walk = p.pass*p.length, p.order.Pass(p.pass+p.salt)
	}
	pick, window := p.walk(position - p.start)
	return Ref{pick, p.pass}, window
}

// Cursor names the samples of an indexed source at rising positions, which count on from pass to pass.
// It is for one goroutine.
type Cursor struct {
	passes   passes
	layout   Layout
	segments *Segments
	ahead    Prefetch
	// stride is how many positions lie between those that are asked for, where that can skip whole segments.
	stride  int64
	overlap int64

	open       []openWindow
	last       *shuffle.Window
	lease      *lease // of last
	nextExpiry int64
}

// openWindow is a window that the cursor is in, or has left at most overlap positions ago.
type openWindow struct {
	*shuffle.Window
	lease  *lease
	expiry int64
}

// Cursor starts one, which must be closed.
func (f Feed) Cursor(ahead Prefetch) *Cursor {
	c := &Cursor{passes: passes{order: f.Order, length: f.Layout.Samples}, layout: f.Layout, segments: f.Segments, ahead: ahead}
	c.overlap, c.nextExpiry = f.Order.Overlap(), math.MaxInt64
	if !f.Order.Shuffles() && f.Layout.Lanes == 0 {
		c.stride = f.Layout.GlobalBatch() - int64(f.Layout.Size)
	}
	return c
}

// Peek names a sample, at any position, and keeps no segment for it.
func (c *Cursor) Peek(position int64) Ref {
	ref, _ := c.passes.at(position)
	return ref
}

// Ref names a sample, and makes hold keep its segment.
func (c *Cursor) Ref(position int64, hold *Hold) Ref {
	ref, window := c.passes.at(position)
	if window == nil || c.segments == nil {
		return ref
	}
	if window != c.last {
		c.enter(window, position)
	}
	if position >= c.nextExpiry {
		c.expire(position)
	}
	hold.add(c.lease)
	return ref
}

// Filler is the sample that a rank repeats in a batch of which it gets none. Where ranks have segments of
// their own, that is one of the rank's.
func (c *Cursor) Filler(epoch, batch int64, hold *Hold) Ref {
	if c.passes.order.Deal.Runs <= 1 || batch == 0 {
		return c.Peek(epoch * c.layout.Samples)
	}
	_, end := c.layout.Slice(epoch, batch-1)
	return c.Ref(end-1, hold)
}

func (c *Cursor) enter(window *shuffle.Window, position int64) {
	c.last, c.lease = window, nil
	for i := range c.open {
		switch w := &c.open[i]; {
		case w.Run != window.Run || w.Part != window.Part:
		case w.Key == window.Key:
			c.lease, w.expiry = w.lease, math.MaxInt64
		default:
			w.expiry = min(w.expiry, position+c.overlap)
			c.nextExpiry = min(c.nextExpiry, w.expiry)
		}
	}
	if c.lease == nil {
		c.lease = c.segments.leaseWindow(window, c.stride, c.ahead)
		c.open = append(c.open, openWindow{window, c.lease, math.MaxInt64})
	}
}

func (c *Cursor) expire(position int64) {
	c.nextExpiry = math.MaxInt64
	c.open = slices.DeleteFunc(c.open, func(w openWindow) bool {
		if w.expiry <= position {
			w.lease.release()
			return true
		}
		c.nextExpiry = min(c.nextExpiry, w.expiry)
		return false
	})
}

// Close lets go of the cursor's windows.
func (c *Cursor) Close() { c.expire(math.MaxInt64) }
