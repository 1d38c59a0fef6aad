package exec

import "runtime"

// hasTasks reports whether any work waits for a worker.
func (r *run) hasTasks() bool { return len(r.open)+len(r.queued) > 0 }

func (r *run) idle() bool { return !r.hasTasks() && r.mayStart(r.running+1) }

// mayStart reports whether that many tasks may be in flight.
func (r *run) mayStart(tasks int) bool {
	bytes := r.controller.TaskBytes()
	return tasks <= 1 || (tasks <= r.controller.Tasks() && int64(tasks)*bytes <= r.Budget.Limit/2 && r.Budget.Fits(0))
}

// dispatch starts a worker for each task that there is and that may run.
func (r *run) dispatch() {
	for r.hasTasks() && r.mayStart(r.running+1) {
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
	if r.hasTasks() && r.mayStart(r.running) {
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
