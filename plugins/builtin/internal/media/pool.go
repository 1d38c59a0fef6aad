package media

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/internal/ffmpeg"
)

// idleLimit is how long a helper is kept with no work. Starting one takes some tens of milliseconds.
const idleLimit = 10 * time.Second

// helper is a process of the pool.
type helper struct {
	*ffmpeg.Process
	// ready is the decoder that it has open, if that is as good as a new one.
	ready  *ffmpeg.Decoder
	charge charge
	retire *time.Timer
}

// pool has the idle helpers of the whole process, the last used at the end.
var pool struct {
	sync.Mutex
	idle []*helper
}

// withHelper runs work with a helper to itself. After a crash it runs work again with a new one, since the first may
// have been killed, or harmed by an earlier file.
func withHelper(ctx context.Context, budget op.Budget, work func(*helper) error) error {
	err := attempt(ctx, takeIdle(), budget, work)
	if errors.Is(err, ffmpeg.ErrCrashed) {
		err = attempt(ctx, nil, budget, work)
	}
	if _, missing := errors.AsType[ffmpeg.MissingDecoder](err); missing {
		return op.Fatal(err)
	}
	if err != nil && ctx.Err() != nil {
		return op.Transient(ctx.Err())
	}
	return err
}

// attempt starts a helper if h is nil.
func attempt(ctx context.Context, h *helper, budget op.Budget, work func(*helper) error) error {
	if h == nil {
		l, err := ffmpeg.Find()
		if err != nil {
			return op.Fatal(err)
		}
		process, err := ffmpeg.Start(ctx, l)
		if err != nil {
			return op.Fatal(err)
		}
		h = &helper{Process: process}
		h.charge.set(budget, h.Memory())
	}
	defer h.release(budget)
	return work(h)
}

func takeIdle() *helper {
	pool.Lock()
	defer pool.Unlock()
	if len(pool.idle) == 0 {
		return nil
	}
	last := len(pool.idle) - 1
	h := pool.idle[last]
	pool.idle = slices.Delete(pool.idle, last, last+1)
	h.retire.Stop()
	return h
}

func (h *helper) release(budget op.Budget) {
	// A helper keeps the pages that it has touched, so one that has met a huge file goes.
	const largestKept = 512 << 20
	if !h.Alive() || h.Memory() > largestKept {
		h.close()
		return
	}
	h.charge.set(budget, h.Memory())
	pool.Lock()
	defer pool.Unlock()
	pool.idle = append(pool.idle, h)
	h.retire = time.AfterFunc(idleLimit, h.closeIfIdle)
}

func (h *helper) closeIfIdle() {
	pool.Lock()
	at := slices.Index(pool.idle, h)
	if at >= 0 {
		pool.idle = slices.Delete(pool.idle, at, at+1)
	}
	pool.Unlock()
	if at >= 0 {
		h.close()
	}
}

func (h *helper) close() {
	h.Close()
	h.charge.set(nil, 0)
}
