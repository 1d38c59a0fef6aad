package fleet

import (
	"math"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/exec"
)

const (
	// A call is never taken for lost sooner than this.
	leastDeadline = 500 * time.Millisecond
	// Local workers leave later batches for one that would otherwise take this long, and this many times as
	// long as they need. Shorter delays cost no throughput, since the window covers them.
	longHoldUp, holdUpFactor = 250 * time.Millisecond, 4
)

// hedge takes work back from workers that seem frozen or cut off, and, while the trainer waits, from
// those that local workers would beat to the oldest batch.
func (f *Fleet) hedge(now time.Time, status exec.Status) {
	oldest := int64(math.MaxInt64)
	for c := range f.calls.wanted {
		if c.task.Context().Err() != nil {
			delete(f.calls.wanted, c)
		} else {
			oldest = min(oldest, c.task.Sequence())
		}
	}
	eager := status.Waiting && !f.remoteOnly
	var backlog time.Duration // of the local workers
	for c := range f.calls.wanted {
		if c.sent.IsZero() {
			continue
		}
		out := now.Sub(c.sent)
		samples := c.task.Len()
		local := backlog + time.Duration(status.Cost*float64(samples)/float64(min(f.config.Workers, samples)))
		if out > max(leastDeadline, 2*c.assignment.pace.Patience()) {
			f.giveUp(c, out)
		} else if eager && c.task.Sequence() == oldest && c.loses(out, local, status.Idle) {
			backlog = local
			f.requeue(c, true)
		}
	}
}

// loses reports whether a call that has been out for a time should yield to local work of that length.
// One that is late is taken to be as much later again.
func (c *call) loses(out, local time.Duration, idle bool) bool {
	pace := c.assignment.pace
	remaining := pace.Expected() - out
	if idle {
		return remaining.Abs() > local
	}
	return remaining > max(longHoldUp, holdUpFactor*local) || out > pace.Patience()+local
}

// giveUp hands a call's inputs to others. Its worker gets no more until the call has ended.
func (f *Fleet) giveUp(c *call, out time.Duration) {
	c.overdue = true
	c.worker.overdue++
	if c.worker.overdue == 1 {
		f.log.Warn("a remote worker does not answer, so its work runs elsewhere", "worker", c.worker.peer.Name(), "for", out.Round(time.Millisecond))
	}
	f.requeue(c, false)
}
