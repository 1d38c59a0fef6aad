package exec

import (
	"runtime"

	"github.com/cedar-engine/cedar-engine/core/internal/control"
	"github.com/cedar-engine/cedar-engine/core/internal/memory"
)

// idle reports whether a worker lacks work, and could start on some.
func (r *run) idle() bool {
	if r.leavesToRemote() {
		return r.pick(localCache, true) == nil && r.remote.tasks < r.remote.capacity.Tasks
	}
	return r.pickLocal() == nil && r.mayStart(r.running+1)
}

// mayStart reports whether that many local tasks may be in flight.
func (r *run) mayStart(tasks int) bool {
	bytes := r.controller.TaskBytes()
	return tasks <= 1 || (tasks <= r.controller.Tasks() && int64(tasks)*bytes <= r.Budget.Limit/2 && r.Budget.Fits(0))
}

// dispatch starts each local task that there is and that may run, and offers the rest to remote workers.
func (r *run) dispatch() {
	if r.remote != nil && !r.stopped {
		r.remote.offer()
	}
	r.dispatchLocal()
}

func (r *run) dispatchLocal() {
	for r.mayStart(r.running + 1) {
		q := r.pickLocal()
		if q == nil {
			return
		}
		w := r.acquireWorker()
		q.take(w, r.chunk(q))
		r.running++
		r.goroutines.Go(func() { r.work(w) })
	}
}

// chunk is the number of samples in a local worker's next task from q.
func (r *run) chunk(q *queue) int {
	if r.program.Load().plan.Columns {
		size, _ := q.wholeGroups(r.controller.Chunk())
		return size
	}
	if !r.Prefetch && r.Layout.Lanes == 0 {
		return min(r.controller.Chunk(), (r.Layout.Size+r.Workers-1)/r.Workers)
	}
	return r.controller.Chunk()
}

func (r *run) work(w *worker) {
	for more := true; more; {
		if p := r.program.Load(); p.plan.Columns {
			w.performColumns(r.ctx, p)
		} else {
			w.perform(r.ctx)
		}
		more = r.completeAndTake(w)
	}
}

// completeAndTake hands on the results of a local worker's task, and gives it the next or lets it go. Every
// task of every worker passes here, so it takes the mutex once, unless the task has ended a batch.
func (r *run) completeAndTake(w *worker) (more bool) {
	// With every core busy, whoever waits for the result would otherwise wait for a time slice. And whoever
	// got this task's grant would be queued behind a thread that blocks in the next read.
	if w.parcel != nil || control.SlowRead(w.spent.Read, len(w.inputs)) {
		defer runtime.Gosched()
	}
	kept := w.endTask()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.movable(w.inputs, w.parcel) {
		r.controller.Finished(w.spent)
		if r.remote != nil {
			r.remote.remember(w.inputs, localCache)
		}
	}
	r.complete(w, kept)
	return r.nextTask(w)
}

// resultMemory is what holds a task's results for its parcel.
type resultMemory struct {
	arenas []*memory.Arena
	onHeap int64
}

// endTask frees the memory of w's task, but for that of its results.
func (w *worker) endTask() (kept resultMemory) {
	if p := w.parcel; p != nil && p.lasting != nil {
		kept.onHeap = moveToHeap(w.results)
		p.lasting.Charge(kept.onHeap)
	} else if p != nil {
		kept.arenas = append(kept.arenas, w.arena.Move())
	}
	w.spent.PeakBytes = w.arena.Reset()
	return kept
}

// complete records w's task, and finishes the jobs whose last rows it held. It lets go of the mutex for those.
func (r *run) complete(w *worker, kept resultMemory) {
	jobs := r.record(w, kept)
	if len(jobs) == 0 {
		return
	}
	r.mu.Unlock()
	defer r.mu.Lock()
	for _, j := range jobs {
		w.finish(r.ctx, j)
		r.publish(j)
	}
	runtime.Gosched() // For the consumer, as above.
}

// record notes w's finished task, and returns the jobs whose last rows it held.
func (r *run) record(w *worker, kept resultMemory) (complete []*job) {
	if p := w.parcel; p != nil {
		if p.results == nil {
			p.results = w.results
		} else {
			p.results = append(p.results, w.results...)
		}
		w.results = nil
		p.arenas = append(p.arenas, kept.arenas...)
		p.charged += kept.onHeap
		p.deduct(len(w.inputs))
		return nil
	}
	for _, in := range w.inputs {
		in.job.left--
		if in.job.left == 0 {
			complete = append(complete, in.job)
		}
	}
	if size := w.inputs[0].job.buffers.Size(); size > r.batchBytes {
		r.batchBytes = size
		signal(r.wake)
	}
	return complete
}

// movable reports whether inputs are for the first stage that workers run, which the controller tunes
// and remote workers share in.
func (r *run) movable(inputs []input, p *parcel) bool {
	if r.program.Load().headless {
		return p == nil
	}
	return inputs[0].given == nil
}

func (r *run) publish(j *job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	j.finished = true
	if r.stopped {
		j.discard()
		return
	}
	r.batchBytes = max(j.buffers.Size(), 1)
	if j.pending != nil {
		r.answer(j)
	} else if j == r.jobs[0] {
		signal(r.ready)
	}
}

// nextTask gives w another task, or lets it go.
func (r *run) nextTask(w *worker) bool {
	if q := r.pickLocal(); q != nil && r.mayStart(r.running) {
		q.take(w, r.chunk(q))
		r.dispatchLocal()
		if r.idle() {
			signal(r.wake)
		}
		return true
	}
	r.running--
	r.releaseWorker(w)
	r.noteIdle()
	return false
}

// noteIdle is called when a worker has found no next task.
func (r *run) noteIdle() {
	if r.running == 0 && !r.waiting && r.batches > 0 && r.jobs[len(r.jobs)-1].finished {
		r.controller.Starved()
	}
	signal(r.wake)
}
