package fleet

import (
	"context"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/control"
	"github.com/cedar-engine/cedar-engine/core/internal/fleet/wire"
)

// LinkMeter finds out what the link to a worker can do.
type LinkMeter func(context.Context, Peer) (control.Link, error)

// linkLock lets links be measured one after the other, since all end in the trainer's one.
type linkLock chan struct{}

// NewLinkMeter returns a LinkMeter that measures every link.
func NewLinkMeter() LinkMeter { return make(linkLock, 1).measure }

func (l linkLock) measure(ctx context.Context, peer Peer) (control.Link, error) {
	defer l.acquire(ctx)()
	return measureLink(ctx, peer)
}

// acquire waits for the turn. It passes on by itself after a while, so that a frozen worker holds up no other.
func (l linkLock) acquire(ctx context.Context) (release func()) {
	const longest = 50 * time.Millisecond
	select {
	case l <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	timer := time.AfterFunc(longest, func() { <-l })
	return func() {
		if timer.Stop() {
			<-l
		}
	}
}

// linkOf gives a worker the mean link of those at work if its own cannot be measured well or soon. Behind
// their replies an echo would measure the queue, and the deeper pipeline that follows would lengthen that.
func (f *Fleet) linkOf(ctx context.Context, peer Peer) (control.Link, error) {
	const patience = time.Second
	start := time.Now()
	defer f.links.acquire(ctx)()
	f.mu.Lock()
	usual := f.active.link
	assume := len(f.active.workers) > 0 && (f.calls.bytes > f.active.maxBytes/2 || time.Since(start) > patience)
	f.mu.Unlock()
	if assume {
		return usual, nil
	}
	return measureLink(ctx, peer)
}

// measureLink takes the better of two echoes, since a busy machine only ever delays one. They grow until
// one takes long enough to show the bandwidth beside the round trip.
func measureLink(ctx context.Context, peer Peer) (link control.Link, err error) {
	const smallest, largest, telling = 128 << 10, 512 << 10, 5 * time.Millisecond
	echo := func(size int) (best time.Duration) {
		for i := 0; i < 2 && err == nil; i++ {
			var elapsed time.Duration
			_, elapsed, err = ask(ctx, peer, wire.Request{Echo: size})
			if i == 0 || elapsed < best {
				best = elapsed
			}
		}
		return best
	}
	link.RoundTrip = echo(1)
	for size := smallest; size <= largest; size *= 4 {
		elapsed := echo(size)
		transfer := max(elapsed-link.RoundTrip, elapsed/4, time.Microsecond)
		link.Bandwidth = float64(size) / float64(transfer)
		if transfer > max(telling, link.RoundTrip) {
			break
		}
	}
	return link, err
}
