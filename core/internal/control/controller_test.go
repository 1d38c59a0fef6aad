package control

import (
	"testing"
	"time"
)

func settle(c *Controller, read, compute time.Duration, bytes int64) *Controller {
	c.Waiting()
	for range 100 {
		n := int64(c.Chunk())
		c.Finished(Task{Samples: c.Chunk(), Read: time.Duration(n) * read, Compute: time.Duration(n) * compute, PeakBytes: n * bytes})
	}
	return c
}

func TestTasksFollowTheWork(t *testing.T) {
	const µs = time.Microsecond
	for name, c := range map[string]struct {
		*Controller
		chunk, tasks int
	}{
		"images":       {settle(New(2, 64, false), 30*µs, 1000*µs, 600e3), 2, 2},
		"tiny samples": {settle(New(2, 64, false), 0, µs, 10), 1024, 2},
		"huge samples": {settle(New(2, 64, true), 0, 100*µs, 50e6), 1, 2},
		"slow storage": {settle(New(2, 64, false), 10000*µs, 1000*µs, 600e3), 4, 32},
	} {
		if c.Chunk() != c.chunk || c.Tasks() != c.tasks || c.Window()*64 < c.Chunk()*c.Tasks() {
			t.Errorf("%s: %d tasks of %d samples, in a window of %d", name, c.Tasks(), c.Chunk(), c.Window())
		}
	}
}

func TestReadersAreNotAddedToBusyCores(t *testing.T) {
	const workers, work = 2, time.Millisecond
	for _, compute := range []time.Duration{work, time.Microsecond} { // The rest of the work is the read's.
		c := settle(New(workers, 64, false), 100*work, compute, 600e3)
		if c.Tasks() != workers+maxReaders {
			t.Fatalf("%d tasks for slow storage", c.Tasks())
		}
		// Reads now seem slow only because all tasks take turns on the cores.
		for range 1200 {
			turn := work * time.Duration(c.Tasks()-workers) / workers
			c.Finished(Task{Samples: 1, Read: work - compute + turn/2, Queued: turn / 2, Compute: compute})
		}
		if c.Tasks() > 6*workers {
			t.Errorf("%d tasks for %d cores and steps of %v", c.Tasks(), workers, compute)
		}
	}
}

func TestASlowTrainerGetsCPUBack(t *testing.T) {
	c := settle(New(16, 64, false), 0, time.Millisecond, 600e3)
	now := time.Now()
	deliver := func() {
		for range 100 {
			now = now.Add(50 * time.Millisecond)
			c.Delivered(now)
		}
	}
	if deliver(); c.Active() != 2 {
		t.Errorf("%d workers for 64 ms of work every 50 ms", c.Active())
	}
	for range 3 {
		c.Starved()
		c.Waiting()
	}
	if c.Active() != 16 || c.Window() != 3 {
		t.Errorf("after bursts: %d workers and a window of %d", c.Active(), c.Window())
	}
	if deliver(); c.Window() != 2 {
		t.Errorf("the window stayed at %d", c.Window())
	}
}
