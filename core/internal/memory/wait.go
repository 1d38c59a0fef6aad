package memory

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// stuckAfter is how long one loader's task may hold up the other loaders of a host.
const stuckAfter = time.Minute

// waitQueue orders the tasks that have asked for much memory, from their first request to their end.
//
// A task may hold memory while it waits for more. So once all are waiting, the oldest gets what it asks for even
// past the limit. It stays the oldest until it ends, which bounds the excess by what one task needs. All loaders of a
// host share one queue.
type waitQueue struct {
	waiting atomic.Int32

	mu   sync.Mutex
	line []*ticket
}

// ticket is a place in the queue.
type ticket struct {
	budget, root *Budget
	// due is as in Arena.
	due *atomic.Bool

	// Under the queue's mutex.
	wanted   int64
	granted  chan struct{} // nil unless it waits
	overtake bool
}

func (t *ticket) isDue() bool { return t.due == nil || t.due.Load() }

func (b *Budget) enter(due *atomic.Bool) *ticket {
	root := b.root()
	q := &root.queue
	t := &ticket{budget: b, root: root, due: due}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.line = append(q.line, t)
	return t
}

func (t *ticket) leave() {
	q := &t.root.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	q.line = slices.DeleteFunc(q.line, func(other *ticket) bool { return other == t })
	t.root.admit()
}

// Wake looks again at who waits. Call it after setting an Arena's Due.
func (b *Budget) Wake() {
	root := b.root()
	if q := &root.queue; q.waiting.Load() > 0 {
		q.mu.Lock()
		defer q.mu.Unlock()
		root.admit()
	}
}

// admit is called on a root, under its queue's mutex.
// It serves due tickets before the others, and the older first. None passes one that waits for the same
// room, so that small requests cannot starve a large one.
func (b *Budget) admit() {
	if b.queue.waiting.Load() == 0 {
		return
	}
	line := b.queue.line
	const usualLoaders = 16
	seen := make([]*Budget, 0, usualLoaders)
	full := make([]*Budget, 0, usualLoaders)
	hostFull := false
	stuck := !slices.ContainsFunc(line, func(t *ticket) bool { return t.granted == nil })
	for _, due := range [...]bool{true, false} {
		for _, t := range line {
			if t.isDue() != due {
				continue
			}
			firstOfHost := due && len(seen) == 0
			firstOfLoader := due && !slices.Contains(seen, t.budget)
			if firstOfLoader {
				seen = append(seen, t.budget)
			}
			switch {
			case t.granted == nil || slices.Contains(full, t.budget):
			case firstOfHost && stuck || firstOfLoader && t.overtake:
				t.grant()
			case !firstOfLoader && !t.budget.hasRoom(t.wanted):
				full = append(full, t.budget)
			case hostFull || !b.hasRoom(t.wanted):
				hostFull = true
			default:
				t.grant()
			}
		}
	}
}

func (t *ticket) grant() {
	t.budget.used.Add(t.wanted)
	close(t.granted)
	t.endWait()
}

func (t *ticket) endWait() {
	t.granted = nil
	t.root.queue.waiting.Add(-1)
}

// ask charges the bytes once there is room. If it has to wait, it does so inside a call of block.
func (t *ticket) ask(ctx context.Context, bytes int64, block func(wait func())) (err error) {
	q, granted := &t.root.queue, make(chan struct{})
	q.mu.Lock()
	t.wanted, t.granted = bytes, granted
	q.waiting.Add(1)
	t.root.admit()
	waits := t.granted != nil
	q.mu.Unlock()
	if waits {
		block(func() { err = t.wait(ctx, granted) })
	}
	return err
}

func (t *ticket) wait(ctx context.Context, granted <-chan struct{}) error {
	q := &t.root.queue
	ticker := time.NewTicker(stuckAfter)
	defer ticker.Stop()
	var oldest *ticket
	for {
		q.mu.Lock()
		// The oldest task may wait for its own trainer, and that for this loader's.
		first := slices.IndexFunc(q.line, (*ticket).isDue)
		if first >= 0 && q.line[first] == oldest {
			t.overtake = true
			t.root.admit()
		} else if first >= 0 {
			oldest = q.line[first]
		}
		q.mu.Unlock()
		select {
		case <-granted:
			return nil
		case <-ticker.C:
		case <-ctx.Done():
			return t.cancel(ctx.Err())
		}
	}
}

// cancel returns nil if the bytes were granted meanwhile.
func (t *ticket) cancel(cause error) error {
	q := &t.root.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.granted == nil {
		return nil
	}
	t.endWait()
	t.root.admit()
	return cause
}
