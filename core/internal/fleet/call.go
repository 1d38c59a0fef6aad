package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/control"
	"github.com/cedar-engine/cedar-engine/core/internal/exec"
)

// callTimeout is the least time after which a call is cut off. Its work has been requeued long before.
const callTimeout = 30 * time.Second

// call is a task that a remote worker has.
type call struct {
	task       *exec.Task
	worker     *worker
	assignment *assignment // the worker's, when it took the task
	bytes      int64

	// Under the fleet's mutex. Sent is zero unless the reply is awaited, and only then may others requeue the task.
	sent              time.Time
	requeued, overdue bool
}

// run takes a task to its worker and back.
func (f *Fleet) run(c *call) {
	defer f.end(c)
	defer c.task.Done()
	start := time.Now()
	req, err := f.newRequest(c)
	answer := reply{output: exec.Output{Failed: req.failed}}
	var trip control.Trip
	if err == nil && req.message != nil {
		answer, trip, err = f.send(c, req)
	}
	if !f.returned(c, trip, err) {
		return
	}
	if req.message != nil {
		c.task.Count(c.task.Len()-len(answer.output.Failed), len(answer.result.Failed), trip.Compute)
	}
	prepared := time.Since(start) - trip.Elapsed
	local := c.task.Finish(answer.output, c.worker.cache)

	f.mu.Lock()
	defer f.mu.Unlock()
	c.assignment.pace.Handled(c.task.Len(), local.Compute, prepared+local.Elapsed)
	if req.message != nil && local.Failures == 0 && c.task.Context().Err() == nil {
		f.checkFit(c, answer.result, len(req.sent))
	}
}

func (f *Fleet) send(c *call, req request) (answer reply, trip control.Trip, err error) {
	f.mu.Lock()
	sent := time.Now()
	c.sent = sent
	timeout := max(callTimeout, 8*c.assignment.pace.Patience()) << min(c.worker.faults, 8)
	f.mu.Unlock()
	ctx, cancel := context.WithTimeout(c.task.Context(), timeout)
	defer cancel()
	message, err := c.worker.peer.Call(ctx, req.message, c.task.Alloc)
	trip = control.Trip{Samples: c.task.Len(), Bytes: len(req.message) + len(message), Elapsed: time.Since(sent)}
	if err == nil {
		answer, err = req.decodeReply(message, c.assignment.split.oneToOne)
	}
	trip.Read = max(answer.result.Read, 0)
	trip.Queued = max(answer.result.Queued, 0)
	trip.Compute = max(answer.result.Compute, 0)
	return answer, trip, err
}

// returned ends the wait for a reply, and reports whether the call is to finish its task. The trip is zero if nothing was sent.
func (f *Fleet) returned(c *call, trip control.Trip, err error) (finish bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w := c.worker
	c.sent = time.Time{}
	if c.overdue {
		w.overdue--
		defer f.rebalance()
	}
	if c.task.Context().Err() != nil {
		return false
	}
	if err != nil {
		f.fault(c, err)
		return false
	}
	if trip.Samples > 0 {
		w.faults = 0
		w.answered = true
		c.assignment.pace.Returned(trip)
		f.intake.Returned(trip.Bytes, time.Now(), f.active.callTime)
		f.demand.remote += int64(trip.Samples)
	}
	return !c.requeued
}

// fault requeues a call's task, and takes its worker out of use until the next handshake.
func (f *Fleet) fault(c *call, err error) {
	w := c.worker
	if w.assignment == c.assignment {
		// The set of peers may have let it go on purpose, a moment before the fleet hears of that.
		listed, _ := f.peers.Watch()
		if w.faults <= 1 && slices.Contains(listed, w.peer) {
			f.log.Warn("a remote worker has failed a task, which runs elsewhere", "worker", w.peer.Name(), "error", err)
		}
		if errors.Is(err, errOtherData) {
			w.limits.otherData = true
		}
		w.assignment = nil
		signal(w.reconnect)
	}
	if !c.requeued {
		f.requeue(c, false)
	}
	f.rebalance()
}

func (f *Fleet) requeue(c *call, local bool) {
	c.requeued = true
	delete(f.calls.wanted, c)
	c.task.Requeue(local)
}
