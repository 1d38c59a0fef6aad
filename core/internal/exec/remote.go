package exec

import "context"

// Remote is the side of an executor that remote workers see. They take tasks from the same queues as local
// ones, and complete them. Any goroutine may call its methods, under a lock of its own too, since they call nothing back.
type Remote struct {
	executor  *Executor
	only      bool
	delivered func(samples int64)
	offers    chan struct{}

	// Under the Executor's mutex.
	run      *run // nil between runs
	capacity Capacity
	tasks    int       // taken and not yet done
	offering bool      // from an offer until AllowStealing
	cachedBy []CacheID // by index; nil until a cache holds something
}

// Capacity is what the remote workers that take tasks can hold together.
type Capacity struct {
	Tasks int
	// Round is the samples in one task of each worker, and Ahead those in all their tasks.
	Round, Ahead int
	// Caches are those of the workers.
	Caches map[CacheID]bool
	// Connecting says that another worker is about to take tasks.
	Connecting bool
}

// Share lets remote workers take part. It may be called once, before the first Next. With only, local workers
// leave to them all that they can do. Next calls delivered with the samples of the shared stage that each batch used up.
func (e *Executor) Share(only bool, delivered func(samples int64)) *Remote {
	s := &Remote{executor: e, only: only, delivered: delivered, offers: make(chan struct{}, 1)}
	e.remote = s
	s.Go(func() {
		<-e.life.Done()
		s.forget()
	})
	return s
}

// Context ends when the executor closes.
func (s *Remote) Context() context.Context { return s.executor.life }

// Go runs f on a goroutine that the executor's Close waits for.
func (s *Remote) Go(f func()) { s.executor.goroutines.Go(f) }

// Offers signals that there may be something to take. Each signal must be answered with AllowStealing.
func (s *Remote) Offers() <-chan struct{} { return s.offers }

func (s *Remote) offer() {
	if s.capacity.Tasks > 0 {
		s.offering = true
		signal(s.offers)
	}
}

// Take returns a task of up to n inputs for the worker with that cache, or nil. With steal, they may be
// ones that another worker has cached. More is false if no other worker would get a task either.
func (s *Remote) Take(cache CacheID, n int, steal bool) (t *Task, more bool) {
	s.executor.mu.Lock()
	defer s.executor.mu.Unlock()
	r := s.run
	if r == nil {
		return nil, false
	}
	q := r.pick(cache, steal)
	if q == nil {
		return nil, !steal && len(r.queues.cached) > 0
	}
	t = &Task{run: r, worker: r.acquireWorker()}
	q.take(t.worker, n)
	t.sequence = t.worker.sequence
	s.tasks++
	if q.empty() && r.idle() {
		signal(r.wake)
	}
	return t, true
}

// AllowStealing says that the remote workers have taken what they can of their own, so local ones may have the rest.
func (s *Remote) AllowStealing() {
	s.executor.mu.Lock()
	defer s.executor.mu.Unlock()
	s.offering = false
	if r := s.run; r != nil {
		r.dispatchLocal()
		if r.idle() {
			signal(r.wake)
		}
	}
}

// NoteIdle says that a worker has finished a task and has room for another.
func (s *Remote) NoteIdle() {
	s.executor.mu.Lock()
	defer s.executor.mu.Unlock()
	if s.run != nil {
		s.run.noteIdle()
	}
}

// SetCapacity makes the executor plan far enough ahead for the workers. It counts as an offer.
func (s *Remote) SetCapacity(c Capacity) {
	s.executor.mu.Lock()
	defer s.executor.mu.Unlock()
	grown := c.Ahead > s.capacity.Ahead
	s.capacity = c
	s.executor.controller.SetRemote(c.Ahead)
	if r := s.run; r != nil {
		s.offering = true
		r.shareOrphans()
		r.dispatchLocal()
		if grown {
			signal(r.wake)
		}
	}
}

// Status is what remote workers are weighed against.
type Status struct {
	// Cost is the CPU time of a sample on a local worker, in nanoseconds, or 0 before the first.
	Cost float64
	// Waiting says that the trainer waits for a batch, and Idle that a worker lacks work.
	Waiting, Idle bool
}

// Status returns the executor's present state.
func (s *Remote) Status() Status {
	s.executor.mu.Lock()
	defer s.executor.mu.Unlock()
	status := Status{Cost: s.executor.controller.Cost()}
	if r := s.run; r != nil {
		status.Waiting = r.waiting
		status.Idle = r.idle()
	}
	return status
}

// leavesToRemote reports whether local workers leave to remote ones what those can do.
func (r *run) leavesToRemote() bool {
	s := r.remote
	return s != nil && s.only && (s.capacity.Tasks > 0 || s.capacity.Connecting)
}

// remoteSamples is the Round and Ahead of the remote workers' Capacity, which are 0 if there is none.
func (r *run) remoteSamples() (round, ahead int) {
	if r.remote == nil {
		return 0, 0
	}
	return r.remote.capacity.Round, r.remote.capacity.Ahead
}
