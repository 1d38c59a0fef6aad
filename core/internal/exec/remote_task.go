package exec

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/cache"
	"github.com/cedar-engine/cedar-engine/core/internal/control"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/stages"
	"github.com/cedar-engine/cedar-engine/core/op"
)

const remoteStep = "remote workers"

// Split is what stays local of a stage when a remote worker runs some of its steps.
type Split struct {
	// CacheAt is the step before which the worker caches its results, or negative.
	CacheAt int
	// Prepares says that it caches what that step prepares.
	Prepares bool
	// before makes the samples that are sent. It is nil if the worker reads them.
	before *program
	after  stage
	// fills is the local cache, if the worker stops at its point.
	fills *cache.View
}

// Split compiles a cut of the present program, which must be the last. A cache point goes with the step before it.
func (s *Remote) Split(cut control.Cut) *Split {
	e := s.executor
	p := e.program.Load()
	first, end := stages.Movable(p.plan)
	point := p.plan.CachePoint()
	b := stageBuilder{plan: p.plan, meters: e.Meters}
	split := &Split{
		CacheAt: min(point, cut.To),
		after:   b.stage(p.plan.Steps[cut.To:end], e.Layout.Lanes == 0 || p.headless),
	}
	prepares := p.plan.Prepares()
	split.Prepares = prepares && cut.From <= point && point < cut.To
	if point == cut.To && !s.only && !prepares {
		split.fills = p.cache
	}
	if cut.Reads {
		return split
	}
	split.before = &program{plan: p.plan, dataset: p.dataset, info: p.info, reading: p.reading}
	// What a step prepares is much larger than its input, so it is cached where the step runs.
	if point < cut.From || point == cut.From && !prepares {
		split.before.cache, split.before.prepares = p.cache, prepares
		split.CacheAt = -1
	}
	b.head(split.before, p.plan.Steps[first:cut.From], point, false)
	split.before.back = split.before.head
	return split
}

// Task is inputs that have been taken for a remote worker. One goroutine calls Prepare, then Finish, and then Done.
//
// Inputs have one owner at a time, and only the owner writes their results. Between Prepare and Finish the task
// touches none of them, so any goroutine may then call Requeue, which takes the place of Finish. So does the end of its Context.
type Task struct {
	run    *run
	worker *worker
	split  *Split
	// sequence is a copy of the worker's, since the fleet may ask for it after Done has passed the worker on.
	sequence int64
	// keys, by input, are where the results go in the local cache, if they do.
	keys     []cache.Key
	requeued bool
}

// Len is the number of inputs.
func (t *Task) Len() int { return len(t.worker.inputs) }

// Sequence is lowest for the task that is needed first.
func (t *Task) Sequence() int64 { return t.sequence }

// Context ends when the results are not wanted any more.
func (t *Task) Context() context.Context { return t.run.ctx }

// Alloc returns memory that lasts until Done.
func (t *Task) Alloc(n int) []byte { return t.worker.arena.Alloc(n) }

// Prepare shows send what the worker needs: refs if it reads the samples itself, and else what the steps before
// its own have made. Both are good only during the call.
func (t *Task) Prepare(split *Split, send func(refs []feed.Ref, made Output)) {
	w := t.worker
	w.spent = control.Task{Samples: len(w.inputs)}
	t.split = split
	// As in a local read, a sample's version is taken before its bytes.
	if c := split.fills; c != nil && c.HasRoom() && w.inputs[0].given == nil {
		for _, in := range w.inputs {
			t.keys = append(t.keys, c.Key(w.life, in.Index))
		}
	}
	if split.before == nil {
		refs := make([]feed.Ref, len(w.inputs))
		for i, in := range w.inputs {
			refs[i] = in.Ref
		}
		send(refs, Output{})
		return
	}
	var made Output
	w.produce(t.run.ctx, split.before, w.inputs, func(items []op.Item) { made = outputOf(items) })
	samples := w.arena.Move()
	defer samples.Reset()
	send(nil, made)
}

// Requeue gives the inputs to other workers, unless the run has stopped. Those that have been
// requeued before go to local workers, so that a sample that is slow or deadly everywhere still gets its verdict.
func (t *Task) Requeue(local bool) {
	r := t.run
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return
	}
	t.requeued = true
	r.Meters.retries.Add(int64(t.Len()))
	g := t.worker.inputGroup
	q := &r.queues.retry
	if local || g.retried {
		q = &r.queues.local
	}
	g.inputs = slices.Clone(g.inputs)
	g.retried = true
	q.insert(g)
	r.dispatch()
}

// Count adds a worker's answer to the meters: the inputs that it has done and failed, and its time.
func (t *Task) Count(done, failed int, busy time.Duration) {
	m := t.run.Meters
	m.remote.Add(int64(done))
	m.retries.Add(int64(failed))
	m.of(remoteStep).add(done, busy)
}

// LocalWork is the local part of a task.
type LocalWork struct {
	// Compute is the time in steps, and Elapsed that in Finish. Both leave out the inputs that were computed again.
	Compute, Elapsed time.Duration
	// Failures counts those that then failed here too.
	Failures int
}

// Finish takes the output of the worker with that cache through the rest of the stage. Failed inputs are computed
// again here, which gives the error that a local run would.
func (t *Task) Finish(out Output, from CacheID) LocalWork {
	start := time.Now()
	w := t.worker
	for i := range w.inputs {
		w.inputs[i].held = false
	}
	for _, at := range out.Cached {
		w.inputs[at].held = true
	}
	if len(out.Cached) > 0 {
		t.remember(from)
	}
	w.attempted = w.inputs
	w.items = w.items[:0]
	for _, e := range out.Samples {
		slot := int(e.Origin)
		if _, failed := slices.BinarySearch(out.Failed, slot); !failed {
			e.Fields = slices.Clone(e.Fields)
			w.items = append(w.items, op.Item{Sample: e.Sample, Index: w.inputs[slot].Index, Slot: slot})
		}
	}
	if t.keys != nil {
		t.fillCache()
	}
	if !t.runAfter() {
		out.Failed = w.everyInput()
	}
	work := LocalWork{Compute: w.spent.Compute, Elapsed: time.Since(start)}
	w.failures = 0
	w.performAlone(t.run.ctx, out.Failed, nil)
	if t.keys != nil {
		t.remember(localCache)
	}
	work.Failures = w.failures
	return work
}

func (t *Task) remember(cache CacheID) {
	t.run.mu.Lock()
	defer t.run.mu.Unlock()
	t.run.remote.remember(t.worker.inputs, cache)
}

// fillCache puts the worker's items in the local cache, and marks as held only the inputs that it took.
func (t *Task) fillCache() {
	w, c := t.worker, t.split.fills
	for i := range w.inputs {
		w.inputs[i].held = false
	}
	for i := 0; i < len(w.items) && c.HasRoom(); i++ {
		it := &w.items[i]
		c.Put(t.keys[it.Slot], it, w.arena.Alloc)
		w.inputs[it.Slot].held = true
	}
}

// runAfter applies the steps that follow the remote worker's. It keeps the results unless a fault is worth a retry.
func (t *Task) runAfter() (kept bool) {
	w := t.worker
	// A copy alone is brief, and need not queue behind local chunks.
	if len(t.split.after.units) > 0 {
		if w.CPU.Acquire(t.run.ctx) != nil {
			return false
		}
		defer w.CPU.Release()
	}
	defer func(start time.Time) { w.spent.Compute += time.Since(start) }(time.Now())
	w.arena.Sweep(w.items)
	items := w.runStage(&t.split.after, w.items, nil)
	if firstTransient(items) != nil {
		return false
	}
	w.keep(items)
	return true
}

// Done hands on the results, and frees the task's memory.
func (t *Task) Done() {
	r := t.run
	w := t.worker
	var kept resultMemory
	if t.requeued {
		w.arena.Reset()
	} else {
		kept = w.endTask()
	}
	if w.parcel != nil {
		defer runtime.Gosched() // The lane may wait for these results.
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !t.requeued {
		r.complete(w, kept)
	}
	r.remote.tasks--
	r.releaseWorker(w)
}
