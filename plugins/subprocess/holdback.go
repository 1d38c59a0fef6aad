package subprocess

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
)

var (
	errHeldBack = errors.New("the call must wait for a retry")
	// The engine then tries again only those samples that the run still needs.
	errNotTried = op.Transient(errors.New("the plugin was not called, since another sample has passed its `timeout` twice"))
)

// holdBack keeps other calls from the processes while the samples of a call that timed out are retried, one by
// one. Each retry might otherwise wait behind a call that also takes the whole timeout.
type holdBack struct {
	// gap is how long after a retry the next is expected, for the engine need not retry them all.
	gap time.Duration

	mu      sync.Mutex
	current *hold
	retries int // in progress
	timer   *time.Timer
}

type hold struct {
	over chan struct{}
	err  error
}

func (h *holdBack) active() *hold {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.current
}

func (h *holdBack) wait(ctx context.Context) error {
	current := h.active()
	if current == nil {
		return nil
	}
	select {
	case <-current.over:
		return current.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (h *holdBack) timedOut(again bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.current == nil {
		h.current = &hold{over: make(chan struct{})}
	}
	if again {
		h.current.err = errNotTried
	}
	h.extend()
}

// retrying counts retries as they begin and end.
func (h *holdBack) retrying(change int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.retries += change
	h.extend()
}

func (h *holdBack) extend() {
	if h.timer == nil {
		h.timer = time.AfterFunc(h.gap, h.end)
	}
	h.timer.Reset(h.gap)
}

func (h *holdBack) end() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.current != nil && h.retries == 0 {
		close(h.current.over)
		h.current = nil
	}
}

// callOrRetry is call for samples, which were last in a process that failed at that time, or never if it is zero.
func (p *pool) callOrRetry(ctx context.Context, failed time.Time, exchange func(*process, *claim) error) error {
	isRetry := !failed.IsZero()
	unlessHeld := func(proc *process, c *claim) error {
		if !isRetry && p.holdBack.active() != nil {
			return errHeldBack
		}
		err := exchange(proc, c)
		if _, late := errors.AsType[timeLimitError](err); late {
			p.holdBack.timedOut(isRetry)
		}
		return err
	}
	if isRetry {
		p.holdBack.retrying(1)
		defer p.holdBack.retrying(-1)
		return p.call(ctx, failed, unlessHeld)
	}
	for {
		if err := p.holdBack.wait(ctx); err != nil {
			return err
		}
		if err := p.call(ctx, failed, unlessHeld); err != errHeldBack {
			return err
		}
	}
}
