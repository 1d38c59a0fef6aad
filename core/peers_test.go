package core_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// peer is a Host in this process.
type peer struct {
	*world
	host  *core.Host
	tasks atomic.Int64
	// link, if set, carries each call. Task counts from 1, and is 0 for a greeting or an echo.
	link func(ctx context.Context, task int64, answer func() ([]byte, error)) ([]byte, error)
}

func (w *world) serve(t tester, text string, o core.Options) *peer {
	setup, catalog, err := w.prepare(t, text, o)
	check(t, err)
	p := &peer{world: w, host: setup.Host(context.Background(), catalog)}
	t.Cleanup(func() { check(t, p.host.Close()) })
	return p
}

func (p *peer) Name() string { return fmt.Sprintf("peer-%p", p) }

func (p *peer) Call(ctx context.Context, request []byte, alloc func(int) []byte) ([]byte, error) {
	answer := func() ([]byte, error) {
		return p.host.Answer(ctx, append(record.NewAligned(len(request))[:0], request...), alloc)
	}
	var task int64
	if bytes.HasPrefix(request[8:], []byte(`{"task"`)) {
		task = p.tasks.Add(1)
	}
	if p.link == nil {
		return answer()
	}
	return p.link(ctx, task, answer)
}

type peers struct {
	mu      sync.Mutex
	now     []core.Peer
	changed chan struct{}
}

func listing(now ...core.Peer) *peers { return &peers{now: now, changed: make(chan struct{})} }

func (s *peers) Watch() ([]core.Peer, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.now), s.changed
}

func (s *peers) set(now ...core.Peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.now, s.changed = now, make(chan struct{})
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// runUntil compares epochs with those of a local loader, until done holds after one.
func runUntil(t *testing.T, l, local *core.Loader, done func(core.Stats) bool) {
	t.Helper()
	for start := time.Now(); ; {
		if digest(epoch(t, l)...) != digest(epoch(t, local)...) {
			t.Fatal("the batches differ from a local run's")
		}
		if done(l.Stats()) {
			return
		}
		if time.Since(start) > time.Minute {
			t.Fatalf("gave up at %v", l.Stats())
		}
	}
}
