// Package control tunes a running pipeline: how much work a task holds, how many run at once, how
// far ahead they get, and how many remote workers are needed.
// Nothing that it decides changes a byte.
package control

import (
	"math"
	"time"
)

const (
	// A task is long enough to hide its overhead, and small enough to stay in the CPU's cache.
	taskTime       = 2 * time.Millisecond
	remoteTaskTime = 25 * time.Millisecond
	slowTaskTime   = 50 * time.Millisecond // of waiting for storage
	taskBytes      = 4 << 20
	maxChunk       = 1024
	// A read that takes slowRead longer than copying its bytes is taken to be waiting, not working.
	slowRead         = 250 * time.Microsecond
	copyNanosPerByte = 0.5
	maxReaders       = 256
	// A task that finds a core free adds readersPerTask, and it takes queuedPerReader that find none to remove one.
	readersPerTask, queuedPerReader = 3, 4
	// The window starts at one batch, which is enough for a steady trainer. Once that has had to wait
	// for a batch that idle workers could have made, a calm spell does not take it below two again.
	safeWindow = 2
	maxWindow  = 32
	// After calmBatches deliveries without a wait, the trainer counts as the slow side.
	calmBatches = 16
	headroom    = 1.5
)

// Controller holds the settings. It is not safe for concurrent use.
type Controller struct {
	workers   int
	batchSize int
	target    time.Duration

	// Moving means, per sample.
	read, compute, bytes float64

	// Tasks hold whole batches if mostBatches is set, and then no more than mostBytes unless they hold only one.
	mostBatches int
	mostBytes   int64

	chunk        int
	active       int
	window       int
	readers      int
	queued       int // tasks that have waited long for a core
	remote       int // samples that remote workers hold when all are busy
	starved      bool
	waiting      bool
	calm, behind int // deliveries in a row without a wait, and with one
	calmFrom     time.Time
}

// New starts with all workers, the smallest tasks and the smallest window. Crossing says that tasks
// cross into another process, which is worth doing less often.
func New(workers, batchSize int, crossing bool) *Controller {
	c := &Controller{workers: workers, batchSize: batchSize, target: taskTime, chunk: 1, active: workers, window: 1}
	if crossing {
		c.target = remoteTaskTime
	}
	return c
}

// Task is what one task took.
type Task struct {
	Samples       int
	Read, Compute time.Duration
	// Queued is the wait for a core between the two.
	Queued time.Duration
	// ReadBytes is the size of what was read, and PeakBytes the most memory held at once.
	ReadBytes, PeakBytes int64
}

// SlowRead reports whether a read of that many samples seems to have waited for something.
func SlowRead(read time.Duration, samples int) bool { return read >= time.Duration(samples)*slowRead }

// Finished records a task.
func (c *Controller) Finished(t Task) {
	n := float64(t.Samples)
	copying := min(float64(t.ReadBytes)*copyNanosPerByte, float64(t.Read))
	blend(&c.read, (float64(t.Read)-copying)/n, float64(slowRead))
	blend(&c.compute, (float64(t.Compute)+copying)/n, float64(time.Microsecond))
	c.bytes = max(float64(t.PeakBytes)/n, 1)
	ideal := float64(c.target) / (c.read + c.compute)
	if c.readers > 0 {
		// Each task now takes its core over from another thread, which is worth doing less often.
		ideal = min(2*float64(c.target)/c.compute, float64(slowTaskTime)/c.read)
	}
	ideal = min(ideal, taskBytes/c.bytes, maxChunk)
	if c.mostBatches > 0 {
		fit := int(float64(c.mostBytes) / c.bytes / float64(c.batchSize))
		c.chunk = c.batchSize * max(min(fit, c.mostBatches), 1)
	} else {
		c.chunk = max(min(int(math.Round(ideal)), 2*max(t.Samples, c.chunk)), 1)
	}
	c.sizeReaders(t)
}

// sizeReaders adds readers only while the trainer waits and cores lack work. On busy cores a read seems slow
// too, since it waits for one, and each further reader would only hold memory and make the others slower still.
func (c *Controller) sizeReaders(t Task) {
	// By Little's law, this many reads in flight keep the workers fed.
	needed := 0
	if c.read >= float64(slowRead) {
		needed = int(min(math.Ceil(headroom*float64(c.workers)*c.read/c.compute), maxReaders))
	}
	switch {
	case t.Queued > t.Compute+2*t.Read/3:
		// Reads end in bursts, in which most queue, and cores would idle between two without a queue of some length.
		// So one round of tasks takes away only a part of the readers.
		if c.queued++; c.queued%queuedPerReader == 0 {
			c.readers = max(c.readers-1, 0)
		}
	case c.waiting && SlowRead(t.Read, t.Samples) && t.Queued <= t.Compute/2+t.Read/4:
		c.readers += readersPerTask
	}
	c.readers = min(c.readers, needed)
}

// blend moves a mean towards x. One slow call, such as a plugin's start, is soon forgotten: it at most
// doubles the mean, which also falls at once to the neighbourhood of x.
func blend(mean *float64, x, floor float64) {
	if *mean == 0 {
		*mean = max(x, 1)
		return
	}
	*mean += (min(x, 8*max(*mean, floor)) - *mean) / 8
	*mean = max(min(*mean, 64*max(x, floor)), 1)
}

// Starved records that a worker had nothing to do because the window was full.
func (c *Controller) Starved() { c.starved = true }

// Waiting records that the trainer asked for a batch that was not ready.
func (c *Controller) Waiting() {
	// Idle workers and then a waiting trainer mean bursts, which a deeper window evens out.
	if c.starved && c.active == c.workers {
		c.window = min(c.window+1, maxWindow)
	}
	c.active, c.calm, c.starved, c.waiting = c.workers, 0, false, true
}

// Delivered records a batch that reached the trainer.
func (c *Controller) Delivered(now time.Time) {
	// A trainer that waits for every batch would never fill a deeper window.
	if c.behind++; !c.waiting {
		c.behind = 0
	} else if c.behind >= calmBatches {
		c.behind = 0
		c.narrow(1)
	}
	c.waiting = false
	if c.calm++; c.calm == 1 {
		c.calmFrom = now
	}
	if c.calm <= max(calmBatches, 4*c.Window()) {
		return
	}
	interval := float64(now.Sub(c.calmFrom)) / float64(c.calm-1)
	needed := headroom * c.compute * float64(c.batchSize) / max(interval, 1)
	c.active = max(min(int(math.Ceil(needed)), c.workers), 1)
	c.calm = 0
	c.narrow(safeWindow)
}

func (c *Controller) narrow(least int) {
	if c.window > least {
		c.window--
	}
}

// WholeBatches makes a task one batch, or as many more as fit both limits once their size is known.
func (c *Controller) WholeBatches(most int, bytes int64) {
	c.chunk, c.mostBatches, c.mostBytes = c.batchSize, most, bytes
}

// Chunk is the number of samples in the next task.
func (c *Controller) Chunk() int { return c.chunk }

// Active is the number of workers that the trainer's demand calls for.
func (c *Controller) Active() int { return c.active }

// Tasks is how many tasks may be in flight: one for each active worker, and as many more as keep those
// fed while others wait for storage.
func (c *Controller) Tasks() int { return c.active + c.readers }

// TaskBytes is the memory that the next task is expected to need.
func (c *Controller) TaskBytes() int64 { return int64(c.bytes) * int64(c.chunk) }

// Cost is the CPU time of one sample on a local worker, in nanoseconds, or 0 before the first.
func (c *Controller) Cost() float64 { return c.compute + min(c.read, float64(slowRead)) }

// SetRemote records how many samples remote workers hold when all are busy.
func (c *Controller) SetRemote(samples int) { c.remote = samples }

// Window is how many batches are kept ready or in the making.
func (c *Controller) Window() int {
	samples := 2 * c.Tasks() * c.chunk
	if c.remote > 0 {
		// The oldest batch may be all done but for one call.
		samples += 2*c.remote + c.batchSize
	}
	return max(c.window, (samples+c.batchSize-1)/c.batchSize)
}

// MaxWindow is how far the others may run ahead of one slow sample.
func (c *Controller) MaxWindow() int { return max(maxWindow, 4*c.Window(), 2048/c.batchSize) }
