package client

import (
	"context"
	"time"

	"github.com/cedar-engine/cedar-engine/service/internal/protocol"
	"github.com/cedar-engine/cedar-engine/service/session"
)

const (
	// maxAhead leaves room for a resume point and a move among the requests that an engine queues.
	maxAhead = protocol.MaxRequests - 4
	// maxAheadBytes bounds the batches that are asked for early, but one always is.
	maxAheadBytes = 128 << 20
	// relayDelay is what busy processes on the way may add to a round trip.
	relayDelay = 2 * time.Millisecond
)

// readAhead is the requests for batches that the caller has not had yet.
type readAhead struct {
	replies []*reply
	// pace is the usual time from one batch to the next, and bytes the size of the last.
	pace      time.Duration
	bytes     int64
	delivered time.Time
	waited    time.Duration

	// last is the reply that was delivered last, and before where the caller stood until then.
	last   *reply
	before progress
}

// depth covers two round trips and no more, since every call waits behind the batches that were asked for.
func (a *readAhead) depth(trip time.Duration) int {
	if a.pace == 0 {
		return 1
	}
	return int(max(1, min(1+int64(2*(trip+relayDelay)/a.pace), maxAheadBytes/max(a.bytes, 1), maxAhead)))
}

func (a *readAhead) fill(c *connection, depth int) {
	for len(a.replies) < depth {
		a.replies = append(a.replies, c.request(protocol.Next, nil))
	}
}

// discount makes the engine leave out what it has sent ahead.
func (a *readAhead) discount() session.Ahead { return session.Ahead{Ahead: len(a.replies)} }

// discard gives back the first n replies, which have arrived.
func (a *readAhead) discard(c *connection, n int) {
	for _, r := range a.replies[:n] {
		if r.Kind == protocol.Batch {
			view, _ := protocol.ViewBatch(r.Body) // What is malformed lends nothing.
			for _, field := range view.Shared {
				c.release(field.Offset)
			}
		}
	}
	a.replies = a.replies[n:]
}

func (a *readAhead) measure(m protocol.Message, view protocol.BatchView) {
	if m.Kind != protocol.Batch {
		return
	}
	a.bytes = int64(len(m.Body))
	for _, field := range view.Shared {
		a.bytes += field.Size
	}
	if gap := time.Since(a.delivered); a.pace > 0 {
		a.pace += (gap - a.pace) / 4
	} else if !a.delivered.IsZero() {
		a.pace = gap
	}
	a.delivered = time.Now()
}

// next returns a batch, the end of an epoch or the pipeline's error. Each shared field is good until
// memory.release.
func (s *serverPipeline) next(ctx context.Context) (m protocol.Message, view protocol.BatchView, err error) {
	a, began := &s.ahead, time.Now()
	a.last = nil
	err = s.persist(ctx, func(c *connection) error {
		s.keepPoint(c)
		a.fill(c, 1)
		return c.await(ctx, a.replies[0])
	})
	if a.waited += time.Since(began); err != nil {
		return m, view, err
	}
	m, a.before = a.replies[0].Message, s.at
	if view, err = s.at.advance(m); err != nil {
		return m, view, s.named(err)
	}
	a.last, a.replies = a.replies[0], a.replies[1:]
	if m.Kind != protocol.Error {
		s.crashes = 0
		s.memory.hold(view)
		a.measure(m, view)
		a.fill(s.conn, min(a.depth(s.trip), s.remaining()))
	}
	return m, view, nil
}

// remaining bounds the replies that the caller will still want, if it has said where it stops.
func (s *serverPipeline) remaining() int {
	switch epochs := s.open.Options.Epochs - s.at.Epoch; {
	case s.open.Options.Epochs > 0 && epochs <= 0:
		return 0
	case epochs == 1 && s.at.Length != nil:
		return int(*s.at.Length - s.at.Batch + 1)
	}
	return maxAhead
}

// unread takes back what next has just returned, for a caller that could not hand it on.
func (s *serverPipeline) unread() {
	a := &s.ahead
	if a.last == nil {
		return
	}
	if a.last.Kind == protocol.Batch {
		view, _ := protocol.ViewBatch(a.last.Body) // It was read before.
		s.memory.forget(view)
	}
	s.at, a.replies, a.last = a.before, append([]*reply{a.last}, a.replies...), nil
}
