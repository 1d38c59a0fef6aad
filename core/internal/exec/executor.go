// Package exec runs a physical plan.
//
// A feeder goroutine plans batches ahead as jobs. Workers take chunks of their rows, apply a stage to
// them and write the results into the batches. The consumer takes finished jobs in order. Remote workers
// take chunks too, through a Remote. Which worker does what, and when, never shows in a batch.
package exec

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/cache"
	"github.com/cedar-engine/cedar-engine/core/internal/collate"
	"github.com/cedar-engine/cedar-engine/core/internal/control"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Config is what an Executor runs with.
type Config struct {
	// These are as in feed.Feed.
	Source   op.DatasetInfo
	Order    shuffle.Order
	Layout   feed.Layout
	Segments *feed.Segments

	Seed            uint64
	MaxSkipFraction float64
	// Epochs, if set, is the epoch at which prefetching stops.
	Epochs     int64
	Workers    int
	Prefetch   bool
	PackedKeys bool
	StallAfter time.Duration

	Budget    *memory.Budget
	Pool      *memory.Pool
	Allocator collate.Allocator
	CPU       CPU
	Meters    *Meters
	Log       *slog.Logger
}

// Program is a physical plan with what it reads from.
type Program struct {
	Plan *plan.Plan
	// Dataset reads any sample, through the Config's Segments.
	Dataset op.Dataset
	// Cache holds the results at the plan's cache point, if it has one.
	Cache *cache.View
	// SeekIndexes is set if the plan keeps those.
	SeekIndexes op.SeekIndexes
	// Instrument, if set, wraps the kernels that follow the source.
	Instrument func(plan.Unit) op.Kernel
}

// Position is where the next batch comes from.
type Position struct {
	Epoch, Batch int64
	// Skipped counts this epoch's failed samples.
	Skipped int64
	// Lanes holds the lanes' states after LaneStep batches of their stream. If it is empty they
	// start afresh. A stream that is behind Epoch and Batch runs on to there first.
	Lanes    []LaneState
	LaneStep int64
}

// Batch is what a loader delivers. Its fields are sorted by name, with the samples' keys among them.
// It stays valid, and may be written to, until Release.
type Batch struct {
	record.Sample
	Epoch, Index int64
	// Size is the number of real samples, and Skipped that of the failed ones which they stand beside.
	Size, Skipped int

	buffers *collate.Buffers
}

// Release lets the batch's memory be used for a later batch. It may be called from any goroutine.
func (b *Batch) Release() { b.buffers.Release() }

// Executor delivers batches. Next, SeekEpoch and Close are for one goroutine at a time.
type Executor struct {
	Config
	program  atomic.Pointer[program]
	position Position
	current  *run
	remote   *Remote // nil unless the work is shared

	// life ends at Close. Kernels run under it, and not under a run's context, so that a seek does
	// not kill the plugins that are in mid-call.
	life       context.Context
	end        context.CancelFunc
	goroutines sync.WaitGroup

	mu         sync.Mutex // also guards the runs and their jobs
	controller *control.Controller
	workers    []*worker
	spare      []*worker
	batchBytes int64 // of the last batch, or 0 before the first
}

// New makes an executor at a position. No work starts before the first Next.
func New(cfg Config, p Program, at Position) *Executor {
	e := &Executor{Config: cfg, position: at}
	e.life, e.end = context.WithCancel(context.Background())
	e.Swap(p)
	e.controller = control.New(cfg.Workers, cfg.Layout.Size, e.program.Load().crossing)
	if p.Plan.Columns {
		e.controller.WholeBatches(columnBatches(cfg.Layout.Size), cfg.Budget.Limit/8)
	}
	e.goroutines.Go(e.watch)
	return e
}

// Swap replaces the program from the next task on. The new plan must give the same bytes, and cut its
// stages at the same steps.
func (e *Executor) Swap(p Program) {
	e.program.Store(compile(p, e.Meters, e.MaxSkipFraction > 0))
}

// Position is where the next batch comes from.
func (e *Executor) Position() Position { return e.position }

// Next returns the next batch, or io.EOF once at the end of each epoch. After any other error the
// position is unchanged.
func (e *Executor) Next(ctx context.Context) (*Batch, error) {
	for {
		if e.current == nil {
			e.current = e.start(e.position)
		}
		j, err := e.current.next(ctx)
		if err != nil {
			return nil, err
		}
		if e.remote != nil && !j.endsEpoch {
			e.remote.delivered(j.used)
		}
		if err := e.judge(j); err != nil {
			j.discard()
			e.stop()
			return nil, err
		}
		skipped := e.position.Skipped + int64(len(j.failures))
		e.position = j.after
		e.Meters.skip(j.failures)
		if j.endsEpoch {
			return nil, io.EOF
		}
		e.position.Skipped = skipped
		if j.batch == nil {
			j.discard()
			continue
		}
		j.buffers.Deliver()
		e.Meters.delivered(j.batch.Size)
		return j.batch, nil
	}
}

// judge applies on_error to a job's failures, in their order, so that the verdict is the same in every run.
func (e *Executor) judge(j *job) error {
	const logged = 20
	allowed := e.allowedSkips(j)
	for i, f := range j.failures {
		switch skipped := e.position.Skipped + int64(i); {
		case !f.skippable() || allowed == 0:
			return f
		case skipped >= allowed:
			f.Err = fmt.Errorf("%w\nthat is more than the %d of %d samples that on_error's max_fraction allows to be skipped",
				f.Err, allowed, e.Layout.Planned(j.index))
			return f
		case skipped < logged:
			e.Log.Warn("skipped a sample", "step", f.Step, "key", f.Key, "epoch", f.Epoch, "error", f.Err)
		case skipped == logged:
			e.Log.Warn("further skips in this epoch are only counted", "epoch", j.epoch)
		}
	}
	return j.err
}

func (e *Executor) allowedSkips(j *job) int64 {
	const rounding = 1 - 1e-12 // Without it 0.07 of 100 samples comes to 8.
	return int64(math.Ceil(e.MaxSkipFraction * float64(e.Layout.Planned(j.index)) * rounding))
}

// SeekEpoch moves to the start of an epoch.
func (e *Executor) SeekEpoch(epoch int64) {
	at := e.position
	if at.Epoch == epoch && at.Batch == 0 {
		return
	}
	if e.current != nil && epoch == at.Epoch+1 {
		if end := e.current.takeEnd(); end != nil {
			e.position = end.after
			return
		}
	}
	e.stop()
	e.position = at.StartOf(epoch, e.Layout)
}

// StartOf is the position at the start of an epoch. It keeps an endless stream that has not got past it.
func (p Position) StartOf(epoch int64, l feed.Layout) Position {
	if l.StepsPerEpoch > 0 && p.LaneStep <= epoch*l.StepsPerEpoch {
		return Position{Epoch: epoch, Lanes: p.Lanes, LaneStep: p.LaneStep}
	}
	return Position{Epoch: epoch}
}

func (e *Executor) stop() {
	if e.current != nil {
		e.current.stop()
		e.current = nil
	}
}

// Close stops all work, and reports whether it has ended. It has not if a read hangs in the system;
// what that worker may still touch must then stay as it is.
func (e *Executor) Close() (ended bool) {
	e.stop()
	e.end()
	return Returns(e.goroutines.Wait)
}

// Returns calls wait, and reports whether it returns within a few seconds.
func Returns(wait func()) bool {
	const patience = 5 * time.Second
	done := make(chan struct{})
	go func() {
		wait()
		close(done)
	}()
	select {
	case <-done:
		return true
	case <-time.After(patience):
		return false
	}
}

// Tuning is the controller's present choice.
type Tuning struct {
	Active, Tasks, Window int
}

// Tuning returns the controller's present choice. Any goroutine may call it.
func (e *Executor) Tuning() Tuning {
	e.mu.Lock()
	defer e.mu.Unlock()
	return Tuning{Active: e.controller.Active(), Tasks: e.controller.Tasks(), Window: e.controller.Window()}
}
