package fleet

import (
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/control"
	"github.com/cedar-engine/cedar-engine/core/internal/exec"
)

const (
	// With remoteOnly, local workers hold back this long for a worker's first handshake.
	handshakeGrace = 2 * time.Second
	// The tasks in flight may take one part in callShare of the budget.
	callShare = 4
)

// activeSet is the workers that take tasks, and what they can do together, as of the last rebalance.
type activeSet struct {
	workers []*worker
	turn    int // among the workers
	tasks   int
	// maxBytes is the most that the calls in flight may hold.
	maxBytes int64
	// Their mean link, and the time of a call that meets no queue there.
	link     control.Link
	callTime time.Duration
}

// callSet is the calls in flight.
type callSet struct {
	wanted map[*call]struct{} // those that have not been requeued
	// count includes the requeued ones, and bytes is what all are expected to hold.
	count int
	bytes int64
	// full says that the last call that was to start has found no memory.
	full bool
}

// takesTasks is false too where local samples, as when they are cached, cost too little for the worker to help.
func (f *Fleet) takesTasks(w *worker) bool {
	if w.assignment == nil || w.overdue > 0 {
		return false
	}
	return f.remoteOnly || f.localCost == 0 || w.assignment.pace.Helps(f.localCost, len(f.workers))
}

// rebalance decides who takes tasks, tells the executor, and lets them start.
func (f *Fleet) rebalance() {
	f.localCost = f.executor.Status().Cost
	f.active.workers = f.active.workers[:0]
	connecting := false
	for _, w := range f.workers {
		if !w.contacted && time.Since(w.joined) < handshakeGrace {
			connecting = true
		}
		if f.takesTasks(w) {
			f.active.workers = append(f.active.workers, w)
		}
	}
	capacity := f.active.measure(f.config.Budget.Limit/callShare, &f.intake)
	capacity.Connecting = connecting
	f.executor.SetCapacity(capacity)
	f.dispatch()
}

// measure works out how much the workers hold together, within a limit in bytes and what the trainer's link takes in.
func (s *activeSet) measure(limit int64, intake *control.Intake) (c exec.Capacity) {
	s.tasks = 0
	s.maxBytes = limit
	s.link = control.Link{}
	if len(s.workers) == 0 {
		return c
	}
	c.Caches = make(map[exec.CacheID]bool, len(s.workers))
	samples, rate, sampleBytes := 0.0, 0.0, 1.0
	for _, w := range s.workers {
		pace := w.assignment.pace
		c.Caches[w.cache] = true
		c.Tasks += pace.Depth()
		c.Round += pace.Chunk()
		samples += float64(pace.Depth() * pace.Chunk())
		rate += pace.Rate()
		sampleBytes = max(sampleBytes, pace.Bytes())
		s.link.RoundTrip += pace.Link().RoundTrip / time.Duration(len(s.workers))
		s.link.Bandwidth += pace.Link().Bandwidth / float64(len(s.workers))
	}
	s.tasks = c.Tasks
	s.callTime = time.Duration(samples / rate)
	s.maxBytes = int64(min(float64(limit), intake.Room(s.link.Bandwidth, s.callTime)))
	c.Ahead = int(min(samples, float64(s.maxBytes)/sampleBytes))
	return c
}

// dispatch starts each call that there is and that may run. All take what they have cached before any steals.
func (f *Fleet) dispatch() {
	f.dispatchInTurn(false)
	f.executor.AllowStealing()
	f.dispatchInTurn(true)
}

// dispatchInTurn gives the workers tasks, for as long as any has both room and something to take.
func (f *Fleet) dispatchInTurn(steal bool) {
	s := &f.active
	for passed := 0; passed < len(s.workers); {
		next := (s.turn + 1) % len(s.workers)
		started, more := f.start(s.workers[next], steal)
		if !more {
			return // The worker keeps its turn.
		}
		s.turn = next
		passed++
		if started {
			passed = 0
		}
	}
}

// start begins a call to w, if it has room and there is a task. More is false if no other worker could start one either.
func (f *Fleet) start(w *worker, steal bool) (started, more bool) {
	f.calls.full = false
	a := w.assignment
	if a == nil || w.overdue > 0 || w.calls >= a.pace.Depth() {
		return false, true
	}
	samples := a.pace.Chunk()
	if !f.config.Prefetch {
		samples = min(samples, 1+(f.config.Layout.Size-1)/max(f.active.tasks, 1))
	}
	bytes := int64(float64(samples) * a.pace.Bytes())
	if len(f.calls.wanted) > 0 && (f.calls.bytes+bytes > f.active.maxBytes || !f.config.Budget.Fits(0)) {
		f.calls.full = true
		return false, false
	}
	task, more := f.executor.Take(w.cache, samples, steal)
	if task == nil {
		return false, more
	}
	c := &call{task: task, worker: w, assignment: a, bytes: bytes}
	w.calls++
	f.calls.wanted[c] = struct{}{}
	f.calls.count++
	f.calls.bytes += bytes
	if f.calls.count == 1 {
		signal(f.wake)
	}
	f.executor.Go(func() { f.run(c) })
	return true, true
}

// end gives a call's room to the next.
func (f *Fleet) end(c *call) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w := c.worker
	w.calls--
	delete(f.calls.wanted, c)
	f.calls.count--
	f.calls.bytes -= c.bytes
	if f.calls.full { // If w kept its room, a worker that joined later would never get a task.
		f.dispatch()
	}
	for started := true; started && !f.calls.full && f.takesTasks(w); {
		started, _ = f.start(w, true)
	}
	if w.assignment == nil || w.calls < w.assignment.pace.Depth() {
		f.executor.NoteIdle()
	}
}
