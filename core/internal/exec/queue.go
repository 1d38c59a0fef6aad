package exec

import (
	"cmp"
	"slices"
)

// lot is inputs that wait for a worker: rows of batches, or samples of one parcel.
type lot struct {
	inputs []input
	parcel *parcel
	// rank rises with each job and parcel, so the lowest is needed first.
	rank int64
	// redone says that a remote worker has already had the inputs.
	redone bool
}

// queue is lots in the order of their ranks.
type queue []lot

func (q *queue) insert(l lot) {
	at, _ := slices.BinarySearchFunc(*q, l.rank+1, func(other lot, rank int64) int { return cmp.Compare(other.rank, rank) })
	*q = slices.Insert(*q, at, l)
}

// take gives w up to n inputs from the front. A task may span batches, but holds samples of only one parcel.
func (q *queue) take(w *worker, n int) {
	first := (*q)[0]
	w.lot = lot{inputs: w.inputs[:0], parcel: first.parcel, rank: first.rank, redone: first.redone}
	for len(w.inputs) < n && len(*q) > 0 && (*q)[0].parcel == first.parcel {
		l := &(*q)[0]
		count := min(n-len(w.inputs), len(l.inputs))
		w.inputs, l.inputs = append(w.inputs, l.inputs[:count]...), l.inputs[count:]
		if len(l.inputs) == 0 {
			*l, *q = lot{}, (*q)[1:]
		}
	}
}

// drop counts all inputs as done, for a run that has stopped.
func (q *queue) drop() {
	for _, l := range *q {
		if l.parcel != nil {
			l.parcel.deduct(len(l.inputs))
			continue
		}
		for _, in := range l.inputs {
			in.job.left--
			in.job.finished = in.job.left == 0
		}
	}
	*q = nil
}

// queues hold a run's inputs until a worker takes them. Each remote worker has one more, like cached.
type queues struct {
	near   queue // only local workers may take these
	again  queue // a remote worker has failed to return these
	open   queue
	cached queue // the local cache holds these
	ranked int64
}

// enqueue offers inputs to workers. Movable says that their stage is the one that remote workers share in.
func (r *run) enqueue(inputs []input, p *parcel, movable bool) {
	r.ranked++
	switch l := (lot{inputs: inputs, parcel: p, rank: r.ranked}); {
	case !movable:
		r.near = append(r.near, l)
	case r.fleet == nil || !r.fleet.deal(l):
		r.open = append(r.open, l)
	}
	r.dispatch()
}

// pick is the queue that the owner of home takes from next, or nil. With borrow it may be another's,
// but only while the trainer waits: a cache miss is then better than an idle worker.
func (r *run) pick(home *queue, borrow bool) *queue {
	switch {
	case len(r.again) > 0:
		return &r.again
	case len(*home) > 0 && (len(r.open) == 0 || (*home)[0].rank <= r.open[0].rank):
		return home
	case len(r.open) > 0:
		return &r.open
	case borrow && r.waiting && r.fleet != nil && !r.stopped:
		return r.fleet.oldestHome()
	}
	return nil
}

// pickLocal is pick for a local worker.
func (r *run) pickLocal(borrow bool) *queue {
	switch {
	case len(r.near) > 0:
		return &r.near
	case r.sparesCores():
		return nil
	}
	return r.pick(&r.cached, borrow)
}
