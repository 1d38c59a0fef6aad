package core

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/cache"
	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/fleet"
	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/internal/optimize"
	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

const stallAfter = 30 * time.Second

var (
	errClosed = errors.New("the loader is closed")
	errHung   = errors.New("a read or a step does not return; its memory and files are left open")

	errNextOrSubmit = errors.New("a loader serves either Next or Submit")
)

// Loader delivers a pipeline's batches, epoch after epoch. Its methods may be called from any goroutine.
// They take turns, but Stats never waits, and Close interrupts the others.
type Loader struct {
	setup     *Setup
	catalog   *op.Catalog
	agreement *agreement
	dataset   op.Dataset
	// order is that of the shards if the source is streamed. It has the source's own segments, and one run.
	order shuffle.Order
	// weights is a digest of the order's, if it has any.
	weights  string
	readings []reading
	pool     *memory.Pool
	cpu      CPU
	// written is the logical plan, and essential that plan after the rules that no option turns off.
	written   *plan.Plan
	essential optimize.Outcome
	saved     *savedPlan

	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup
	meters     *exec.Meters
	executor   atomic.Pointer[exec.Executor]       // nil until the first Next
	fleet      atomic.Pointer[fleet.Fleet]         // the executor's, if it has remote workers
	running    atomic.Pointer[func() *Explanation] // likewise
	store      atomic.Pointer[cache.Store]         // nil until a plan needs it

	mu       sync.Mutex
	reading  reading
	layout   feed.Layout
	ordered  *optimize.Outcome     // essential with any_order decided; nil until that is needed
	caching  *optimize.CachePrefix // nil until a plan is made, and if caching is off
	indexing *optimize.SeekIndex   // likewise, and if no step has a seek index
	position exec.Position         // while there is no executor
	before   exec.Position         // the last Next
	closed   bool
	// deterministic says that the steps which claim to be so have passed the check.
	deterministic bool
	// requested says that the loader serves Submit, where an index may name another sample each time.
	requested bool
	warnEmpty sync.Once
}

// enter takes the loader's turn. The context that it returns also ends at Close.
func (l *Loader) enter(ctx context.Context) (_ context.Context, leave func(), err error) {
	if l.life.Err() != nil {
		return nil, nil, errClosed
	}
	if l.mu.Lock(); l.closed {
		l.mu.Unlock()
		return nil, nil, errClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(l.life, cancel)
	return ctx, func() {
		stop()
		cancel()
		l.mu.Unlock()
	}, nil
}

// Next returns the next batch. At the end of an epoch it returns io.EOF, and the call after that starts
// the next epoch. Any other error leaves the position as it was.
func (l *Loader) Next(ctx context.Context) (*Batch, error) {
	ctx, leave, err := l.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	e, err := l.executorFor(ctx, false)
	if err != nil {
		return nil, err
	}
	l.before = e.Position()
	batch, err := e.Next(ctx)
	if errors.Is(err, io.EOF) && l.before.Batch == 0 && e.Position().Epoch > l.before.Epoch {
		l.warnEmpty.Do(func() {
			l.setup.options.Log.Warn("an epoch gave no batch: filters or on_error dropped its samples, or too few were left for one. " +
				"`preview` shows which step drops a sample")
		})
	}
	return batch, err
}

// executorFor returns the executor, which the first call starts for Next or for requests.
func (l *Loader) executorFor(ctx context.Context, requested bool) (*exec.Executor, error) {
	e := l.executor.Load()
	if e == nil {
		l.requested = requested
		return l.start(ctx)
	}
	if l.requested != requested {
		return nil, errNextOrSubmit
	}
	return e, nil
}

// Unread goes back to where the loader stood before the last Next, for a caller that could not hand
// that batch on. Nothing else may have moved the loader since. What is prefetched is dropped.
func (l *Loader) Unread() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopExecutor()
	l.position = l.before
}

func (l *Loader) config() exec.Config {
	o := l.setup.options
	cfg := exec.Config{
		Source: l.written.Source.Info, Order: l.orderOf(l.reading, l.layout), Segments: l.reading.segments, Layout: l.layout,
		Seed: l.setup.seed, MaxSkipFraction: l.setup.doc.MaxSkipFraction,
		Epochs: o.Epochs, Workers: o.Workers, Prefetch: l.setup.optimizes("prefetch"), StallAfter: stallAfter, PackedKeys: o.PackedKeys,
		Budget: l.setup.budget, Pool: l.pool, Allocator: o.Allocator, CPU: l.cpu, Meters: l.meters, Log: o.Log,
	}
	if o.Interactive {
		cfg.Prefetch, cfg.StallAfter = false, math.MaxInt64
	}
	if cfg.Allocator == nil {
		cfg.Allocator = &memory.Pool{MaxIdle: o.Memory / 4}
	}
	return cfg
}

func (l *Loader) at() exec.Position {
	if e := l.executor.Load(); e != nil {
		return e.Position()
	}
	return l.position
}

// Position is the epoch and index of the next batch. After an epoch's last batch it stays in that
// epoch until Next has returned io.EOF.
func (l *Loader) Position() (epoch, batch int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := l.at()
	return at.Epoch, at.Batch
}

// SeekEpoch moves to the start of an epoch, and keeps what is prefetched where it can. A negative epoch counts as 0.
func (l *Loader) SeekEpoch(epoch int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if epoch = max(epoch, 0); l.executor.Load() != nil {
		l.executor.Load().SeekEpoch(epoch)
	} else {
		l.position = l.position.StartOf(epoch, l.layout)
	}
}

// Len is the number of this rank's batches in an epoch. It is not known where steps change counts,
// or the source is streamed.
func (l *Loader) Len() (batches int64, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.layout.Batches()
}

// Classes names the labels, if the source does.
func (l *Loader) Classes() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.written.Source.Info.Classes)
}

// Output describes this rank's batches. Their size is 0 if samples are delivered one by one.
func (l *Loader) Output(ctx context.Context) (schema record.Schema, batchSize int, err error) {
	_, ordered, leave, err := l.enterOrdered(ctx)
	if err != nil {
		return schema, 0, err
	}
	defer leave()
	return ordered.Plan.Output(), ordered.Plan.Batch.Size, nil
}

// stopExecutor reports whether all its workers have ended.
func (l *Loader) stopExecutor() bool {
	l.fleet.Store(nil)
	e := l.executor.Swap(nil)
	if e == nil {
		return true
	}
	l.position = e.Position()
	if !e.Close() {
		return false
	}
	l.background.Wait() // A new plan for that executor reads the state that the caller may now change.
	return true
}

// Close stops all work. Batches that were delivered stay valid.
func (l *Loader) Close() error {
	l.end()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil
	}
	l.closed = true
	l.agreement.leave()
	if !l.stopExecutor() {
		return errHung
	}
	err := l.closeData()
	if err == errHung {
		return err
	}
	if store := l.store.Load(); store != nil {
		store.Close()
	}
	l.pool.Trim()
	return err
}
