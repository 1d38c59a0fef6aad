package exec

import (
	"context"
	"slices"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Reserve implements op.Chunk's. A worker that waits for memory gives up its core, which the one who holds the memory may need.
func (w *worker) Reserve(bytes int64) error {
	ctx := w.ctx
	if ctx == nil {
		ctx = w.life
	}
	return w.arena.Reserve(ctx, bytes, func(wait func()) {
		resume := w.doing.pause()
		defer resume()
		start := time.Now()
		if w.waitingFor == nil {
			w.withoutGrant(wait)
		} else {
			wait()
			*w.waitingFor -= time.Since(start) // More readers would not help.
		}
		w.spent.Queued += time.Since(start)
	})
}

// allocReserved is for a read from the disk cache. The wait fails only once nobody wants the result.
func (w *worker) allocReserved(n int) []byte {
	_ = w.chunk.Reserve(int64(n))
	return w.arena.Alloc(n)
}

// withRoom makes a large copy wait for room. The copy itself charges the budget.
func (w *worker) withRoom(bytes int64, makeCopy func()) {
	_ = w.chunk.Reserve(bytes) // It fails only as above, since the original fits the machine.
	makeCopy()
	w.arena.EndStep()
}

// unreserved is the size of the results that their batches have no room for. None is set aside until a batch's size is known.
func (w *worker) unreserved(items []op.Item) (bytes int64) {
	for i := 0; i < len(items) && w.parcel == nil; i++ {
		if it := &items[i]; it.Live() {
			bytes += w.attempted[it.Slot].job.buffers.Lacks(int64(it.Size()))
		}
	}
	return bytes
}

// Wait implements op.Chunk's. The worker holds a grant before and after, as whoever runs a stage does.
func (w *worker) Wait(f func()) {
	if w.waitingFor != nil {
		f()
		return
	}
	w.withoutGrant(func() {
		start := time.Now()
		w.waitingFor = &w.spent.Read
		defer func() { w.waitingFor = nil }()
		f()
		w.spent.Read += time.Since(start)
	})
}

// Yield lets another loader have the worker's core for a while, if that is due. A kernel whose calls may be long
// finds it on its chunk's Memory.
func (w *worker) Yield() {
	if share, ok := w.CPU.(*Share); ok && w.waitingFor == nil {
		share.Yield()
	}
}

func (w *worker) withoutGrant(f func()) {
	start := time.Now()
	w.CPU.Release()
	defer func() {
		_ = w.CPU.Acquire(context.WithoutCancel(w.life)) // Only the end of its context fails it.
		w.spent.Compute -= time.Since(start)
	}()
	f()
}

// workFor ties the worker's waits for memory to a run, and to the first job that its work holds up, if any.
func (w *worker) workFor(ctx context.Context, j *job) {
	w.ctx, w.arena.Due = ctx, nil
	// What remote workers give back may be due, and would find all local ones waiting for their turn.
	if j != nil && w.remote == nil {
		w.arena.Due = &j.due
	}
}

// markDue lets the work for j, which is the next batch to be delivered, exceed the budget.
func (r *run) markDue(j *job) {
	j.due.Store(true)
	r.Budget.Wake()
}

// allRefused reports whether the inputs are only for batches that have proved too large.
func allRefused(inputs []input) bool {
	return !slices.ContainsFunc(inputs, func(in input) bool { return in.job == nil || !in.job.builder.Refused() })
}
