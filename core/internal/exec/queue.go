package exec

import (
	"cmp"
	"slices"
)

// inputGroup is inputs that wait for a worker together: rows of batches, or samples of one parcel.
type inputGroup struct {
	inputs []input
	parcel *parcel
	// sequence rises with each job and parcel, so the lowest is needed first.
	sequence int64
	// retried says that a remote worker has already had the inputs.
	retried bool
}

// queue is groups in the order of their sequence numbers.
type queue []inputGroup

func (q *queue) empty() bool { return q == nil || len(*q) == 0 }

// first is the sequence number at the front. The queue must not be empty.
func (q *queue) first() int64 { return (*q)[0].sequence }

func (q *queue) insert(g inputGroup) {
	at, _ := slices.BinarySearchFunc(*q, g.sequence+1, func(other inputGroup, sequence int64) int {
		return cmp.Compare(other.sequence, sequence)
	})
	*q = slices.Insert(*q, at, g)
}

// take gives w up to n inputs from the front. A task may span batches, but holds samples of only one parcel.
func (q *queue) take(w *worker, n int) {
	task := (*q)[0]
	task.inputs = w.inputs[:0]
	for len(task.inputs) < n && len(*q) > 0 && (*q)[0].parcel == task.parcel {
		g := &(*q)[0]
		count := min(n-len(task.inputs), len(g.inputs))
		task.inputs = append(task.inputs, g.inputs[:count]...)
		g.inputs = g.inputs[count:]
		if len(g.inputs) == 0 {
			*g = inputGroup{}
			*q = (*q)[1:]
		}
	}
	w.inputGroup = task
}

// drop counts all inputs as done, for a run that has stopped.
func (q *queue) drop() {
	for _, g := range *q {
		if g.parcel != nil {
			g.parcel.deduct(len(g.inputs))
			continue
		}
		for _, in := range g.inputs {
			in.job.left--
			in.job.finished = in.job.left == 0
		}
	}
	*q = nil
}

// queues hold a run's inputs until a worker takes them.
type queues struct {
	local  queue // only local workers may take these
	retry  queue // a remote worker has failed to return these
	shared queue
	// cached holds inputs by the cache that has their results. An empty queue may be missing.
	cached   map[CacheID]*queue
	sequence int64 // of the last group
}

func (qs *queues) drop() {
	qs.local.drop()
	qs.retry.drop()
	qs.shared.drop()
	for _, q := range qs.cached {
		q.drop()
	}
}

// enqueue offers inputs to workers. Movable says that their stage is the one that remote workers share in.
func (r *run) enqueue(inputs []input, p *parcel, movable bool) {
	r.queues.sequence++
	g := inputGroup{inputs: inputs, parcel: p, sequence: r.queues.sequence}
	switch {
	case !movable:
		r.queues.local = append(r.queues.local, g)
	case r.remote != nil && r.remote.hasAffinity():
		r.enqueueByCache(g)
	default:
		r.queues.shared = append(r.queues.shared, g)
	}
	r.dispatch()
}

// pick is the queue that a worker with that cache takes from next, or nil. With steal it may be another
// cache's, but only while the trainer waits: a cache miss is then better than an idle worker.
func (r *run) pick(cache CacheID, steal bool) *queue {
	qs := &r.queues
	own := qs.cached[cache]
	switch {
	case !qs.retry.empty():
		return &qs.retry
	case !own.empty() && (qs.shared.empty() || own.first() <= qs.shared.first()):
		return own
	case !qs.shared.empty():
		return &qs.shared
	case steal && r.waiting:
		return qs.oldestCached()
	}
	return nil
}

// pickLocal is pick for a local worker, which steals only once remote ones have had the chance to take their own.
func (r *run) pickLocal() *queue {
	switch {
	case !r.queues.local.empty():
		return &r.queues.local
	case r.leavesToRemote():
		return nil
	}
	q := r.pick(localCache, r.remote != nil && !r.remote.offering)
	if q != nil && r.program.Load().plan.Columns && r.awaitsBatches(q) {
		return nil
	}
	return q
}
