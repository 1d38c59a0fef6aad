package exec

import (
	"context"
	"runtime"
	"slices"
	"time"
)

// run is the work from one position on, until a seek, an error or Close stops it. Its state is guarded
// by the Executor's mutex.
type run struct {
	*Executor
	ctx    context.Context
	cancel context.CancelFunc
	// wake tells the feeder, and ready the consumer, to look again.
	wake, ready chan struct{}

	jobs    []*job    // not yet delivered, in order
	batches int       // how many of those are batches, and not ends of epochs
	open    []*job    // with rows that no worker has taken
	queued  []*parcel // that no worker has taken
	running int       // workers
	waiting bool      // the consumer waits
	stopped bool
}

func (e *Executor) start(at Position) *run {
	r := &run{Executor: e, wake: make(chan struct{}, 1), ready: make(chan struct{}, 1)}
	r.ctx, r.cancel = context.WithCancel(e.life)
	if e.Layout.Lanes > 0 {
		e.goroutines.Go(func() { r.feedLanes(at) })
	} else {
		e.goroutines.Go(func() { r.feedSlots(at) })
	}
	return r
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// await blocks the feeder until done, which runs under the mutex, holds. It reports false if the run stops.
func (r *run) await(done func() bool) bool {
	for {
		r.mu.Lock()
		stopped, ok := r.stopped, !r.stopped && done()
		r.mu.Unlock()
		if stopped || ok {
			return ok
		}
		select {
		case <-r.wake:
		case <-r.ctx.Done():
			return false
		}
	}
}

// hasRoom reports whether the feeder may plan another job, of the given epoch.
func (r *run) hasRoom(epoch int64) bool {
	switch {
	case !r.Prefetch || (r.Epochs > 0 && epoch >= r.Epochs):
		return r.waiting && len(r.jobs) == 0
	case len(r.jobs) == 0:
		return true
	case !r.Budget.Fits(r.batchBytes) || len(r.jobs) > 2*r.batches+1:
		return false
	case r.batches < r.controller.Window():
		return r.batchBytes > 0 || r.idle()
	}
	// Past the window only to keep a slow sample from idling the other workers.
	return r.waiting && r.idle() && !r.jobs[0].finished && r.batches < r.controller.MaxWindow()
}

func (r *run) idle() bool { return len(r.open)+len(r.queued) == 0 && r.mayStart(r.running+1) }

// mayStart reports whether that many tasks may be in flight.
func (r *run) mayStart(tasks int) bool {
	bytes := r.controller.TaskBytes()
	return tasks <= 1 || (tasks <= r.controller.Tasks() && int64(tasks)*bytes <= r.Budget.Limit/2 && r.Budget.Fits(0))
}

func (r *run) submit(j *job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		j.discard()
		return
	}
	r.jobs = append(r.jobs, j)
	if !j.endsEpoch {
		r.batches++
	}
	if j.left = len(j.inputs); j.left == 0 {
		j.finished = true
		signal(r.ready)
		return
	}
	j.buffers.Reserve(r.batchBytes)
	j.builder.SetPatient(r.waiting && r.batches == 2)
	r.open = append(r.open, j)
	r.dispatch()
}

// dispatch starts a worker for each task that there is and that may run.
func (r *run) dispatch() {
	for len(r.open)+len(r.queued) > 0 && r.mayStart(r.running+1) {
		w := r.hire()
		r.take(w)
		r.running++
		r.goroutines.Go(func() { r.work(w) })
	}
}

// take gives w its next task: rows of the oldest batches, or else a parcel.
func (r *run) take(w *worker) {
	w.inputs, w.parcel = w.inputs[:0], nil
	if len(r.open) == 0 {
		w.parcel, r.queued = r.queued[0], r.queued[1:]
		w.inputs = append(w.inputs, w.parcel.inputs...)
		return
	}
	chunk := r.controller.Chunk()
	if !r.Prefetch {
		chunk = min(chunk, (r.Layout.Size+r.Workers-1)/r.Workers)
	}
	for len(w.inputs) < chunk && len(r.open) > 0 {
		j := r.open[0]
		n := min(chunk-len(w.inputs), len(j.inputs)-j.taken)
		w.inputs = append(w.inputs, j.inputs[j.taken:j.taken+n]...)
		if j.taken += n; j.taken == len(j.inputs) {
			r.open = r.open[1:]
		}
	}
}

func (r *run) work(w *worker) {
	for more := true; more; {
		w.perform(r.ctx)
		handed := w.parcel != nil
		for _, j := range r.record(w) {
			w.finish(r.ctx, j)
			r.publish(j)
			handed = true
		}
		if handed {
			// With every core busy, whoever waits for the result would otherwise wait for a time slice.
			runtime.Gosched()
		}
		more = r.carryOn(w)
	}
}

// record notes w's finished task, and returns the jobs whose last rows it held.
func (r *run) record(w *worker) (complete []*job) {
	w.spent.PeakBytes = w.arena.Reset()
	r.mu.Lock()
	defer r.mu.Unlock()
	if w.inputs[0].given == nil || w.parcel != nil || r.program.Load().headless {
		r.controller.Finished(w.spent)
	}
	if w.parcel != nil {
		w.parcel.finish()
		signal(r.wake)
		return nil
	}
	for _, in := range w.inputs {
		if in.job.left--; in.job.left == 0 {
			complete = append(complete, in.job)
		}
	}
	if size := w.inputs[0].job.buffers.Size(); size > r.batchBytes {
		r.batchBytes = size
		signal(r.wake)
	}
	return complete
}

func (r *run) publish(j *job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if j.finished = true; r.stopped {
		j.discard()
		return
	}
	r.batchBytes = max(j.buffers.Size(), 1)
	if j == r.jobs[0] {
		signal(r.ready)
	}
}

// carryOn gives w another task, or lets it go.
func (r *run) carryOn(w *worker) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.open)+len(r.queued) > 0 && r.mayStart(r.running) {
		r.take(w)
		r.dispatch()
		if r.idle() {
			signal(r.wake)
		}
		return true
	}
	r.running--
	r.spare = append(r.spare, w)
	if r.running == 0 && !r.waiting && r.batches > 0 && r.jobs[len(r.jobs)-1].finished {
		r.controller.Starved()
	}
	signal(r.wake)
	return false
}

// next waits for the oldest job.
func (r *run) next(ctx context.Context) (*job, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.jobs) == 0 || !r.jobs[0].finished {
		r.controller.Waiting()
		r.dispatch()
		r.waiting = true
		signal(r.wake)
		defer func(start time.Time) {
			r.waiting = false
			r.Meters.waited.Add(int64(time.Since(start)))
		}(time.Now())
	}
	for len(r.jobs) == 0 || !r.jobs[0].finished {
		r.mu.Unlock()
		select {
		case <-r.ready:
		case <-ctx.Done():
		}
		r.mu.Lock()
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return r.pop(), nil
}

func (r *run) pop() *job {
	j := r.jobs[0]
	r.jobs[0], r.jobs = nil, r.jobs[1:]
	if !j.endsEpoch {
		r.batches--
		r.controller.Delivered(time.Now())
		j.buffers.Deliver()
		if i := slices.IndexFunc(r.jobs, func(next *job) bool { return next.builder != nil }); i >= 0 {
			r.jobs[i].builder.SetPatient(false)
		}
	}
	signal(r.wake)
	return j
}

// takeEnd takes the oldest job if it only ends an epoch.
func (r *run) takeEnd() *job {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.jobs) == 0 || !r.jobs[0].endsEpoch {
		return nil
	}
	return r.pop()
}

// stop drops all work without waiting for it. Whoever last touches a job frees it.
func (r *run) stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopped = true
	r.cancel()
	for _, j := range r.open {
		j.left -= len(j.inputs) - j.taken
		j.finished = j.left == 0
	}
	for _, j := range r.jobs {
		if j.finished {
			j.discard()
		}
	}
	for _, p := range r.queued {
		p.finish()
	}
	r.jobs, r.batches, r.open, r.queued = nil, 0, nil, nil
}
