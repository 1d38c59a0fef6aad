package exec

import (
	"context"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/control"
	"github.com/cedar-engine/cedar-engine/core/internal/fleet/wire"
)

// Gauge finds out what the link to a worker can do.
type Gauge func(context.Context, Peer) (control.Link, error)

// turnstile lets links be measured one after the other, since all end in the trainer's one.
type turnstile chan struct{}

// NewGauge returns a Gauge that measures every link.
func NewGauge() Gauge { return make(turnstile, 1).measure }

func (t turnstile) measure(ctx context.Context, peer Peer) (control.Link, error) {
	defer t.enter(ctx)()
	return measureLink(ctx, peer)
}

// enter waits for the turn. It passes on by itself after a while, so that a frozen worker holds up no other.
func (t turnstile) enter(ctx context.Context) (leave func()) {
	const longest = 50 * time.Millisecond
	select {
	case t <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	timer := time.AfterFunc(longest, func() { <-t })
	return func() {
		if timer.Stop() {
			<-t
		}
	}
}

// gauge gives a worker the mean link of those at work if its own cannot be measured well or soon. Behind
// their replies an echo would measure the queue, and the deeper pipeline that follows would lengthen that.
func (f *fleet) gauge(ctx context.Context, peer Peer) (control.Link, error) {
	const patience = time.Second
	start := time.Now()
	defer f.measuring.enter(ctx)()
	f.mu.Lock()
	usual, assume := f.link, len(f.able) > 0 && (f.flyingBytes > f.room/2 || time.Since(start) > patience)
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
			if _, elapsed, err = ask(ctx, peer, wire.Request{Echo: size}); i == 0 || elapsed < best {
				best = elapsed
			}
		}
		return best
	}
	link.RoundTrip = echo(1)
	for size := smallest; size <= largest; size *= 4 {
		elapsed := echo(size)
		transfer := max(elapsed-link.RoundTrip, elapsed/4, time.Microsecond)
		if link.Bandwidth = float64(size) / float64(transfer); transfer > max(telling, link.RoundTrip) {
			break
		}
	}
	return link, err
}
