package exec

import (
	"context"
	"math"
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

	// remote is nil for a run that remote workers take no part in.
	remote *Remote
	queues queues

	jobs    []*job // not yet delivered, in order
	batches int    // how many of those are batches, and not ends of epochs
	running int    // local workers
	waiting bool   // the consumer waits
	stopped bool
	// lastEpoch is the last that may be planned before the consumer asks for it.
	lastEpoch int64
}

func (e *Executor) newRun() *run {
	r := &run{Executor: e, wake: make(chan struct{}, 1), ready: make(chan struct{}, 1)}
	r.ctx, r.cancel = context.WithCancel(e.life)
	return r
}

func (e *Executor) start(at Position) *run {
	r := e.newRun()
	r.lastEpoch = math.MaxInt64
	if e.Epochs == 0 && e.Layout.StepsPerEpoch == 0 && e.Feed().StartIsCostly() {
		r.lastEpoch = at.Epoch
	}
	if e.remote != nil {
		r.remote = e.remote
		e.mu.Lock()
		r.remote.run = r
		e.mu.Unlock()
	}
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
	case !r.Prefetch || (r.Epochs > 0 && epoch >= r.Epochs) || epoch > r.lastEpoch:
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

func (r *run) submit(j *job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		j.discard()
		return
	}
	r.jobs = append(r.jobs, j)
	r.lastEpoch = max(r.lastEpoch, j.epoch)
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
	if r.batches == 1 {
		r.markDue(j)
	}
	movable := r.movable(j.inputs, nil)
	if movable {
		j.used = int64(len(j.inputs))
	}
	r.enqueue(j.inputs, nil, movable)
}

// next waits for the oldest job.
func (r *run) next(ctx context.Context) (*job, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.hasFinished() {
		if err := r.wait(ctx); err != nil {
			return nil, err
		}
	}
	return r.pop(), nil
}

func (r *run) hasFinished() bool { return len(r.jobs) > 0 && r.jobs[0].finished }

func (r *run) wait(ctx context.Context) (err error) {
	start := time.Now()
	r.controller.Waiting()
	r.waiting = true
	r.dispatch()
	signal(r.wake)
	for err == nil && !r.hasFinished() {
		r.mu.Unlock()
		select {
		case <-r.ready:
		case <-ctx.Done():
		}
		r.mu.Lock()
		err = ctx.Err()
	}
	r.waiting = false
	r.Meters.waited.Add(int64(time.Since(start)))
	return err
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
			r.markDue(r.jobs[i])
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
	r.queues.drop()
	if r.remote != nil {
		r.remote.run = nil
	}
	for _, j := range r.jobs {
		if j.finished {
			j.discard()
		}
	}
	r.jobs, r.batches = nil, 0
}
