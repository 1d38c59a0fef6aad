package fleet

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/internal/control"
	"github.com/cedar-engine/cedar-engine/core/internal/fleet/wire"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// This many failed tasks in a row show that a worker lacks something, such as a module that a step imports.
const unfitAfter = 3

// limits are what tasks have shown of a worker, and its handshake could not.
type limits struct {
	otherData  bool     // it cannot read the trainer's data after all
	unfitSteps []string // those that fail on it alone
	// failedTasks counts the tasks in a row of which it failed every sample, and local workers none.
	failedTasks int
	warned      bool
}

// amend corrects what a handshake has said of the worker.
func (l *limits) amend(w *control.Worker, p *plan.Plan) {
	w.Reads = w.Reads && !l.otherData
	for i := range w.Refusals {
		if slices.Contains(l.unfitSteps, p.Steps[i].ID) {
			w.Refusals[i] = "it fails on the worker, and not here"
		}
	}
}

// Amend corrects what a handshake has said of a worker by what its tasks have shown.
func (f *Fleet) Amend(peer Peer, described *control.Worker, p *plan.Plan) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if w := f.workers[peer]; w != nil {
		w.limits.amend(described, p)
	}
}

// checkFit follows a call with that many samples, of which none has failed locally. A worker that keeps failing
// good samples is given a cut without the step at fault, unless the fault is of a kind that may pass.
func (f *Fleet) checkFit(c *call, result wire.Result, sent int) {
	w := c.worker
	if w.assignment != c.assignment {
		return
	}
	l := &w.limits
	cause := result.Cause
	l.failedTasks++
	if cause == nil || len(result.Failed) < sent {
		l.failedTasks = 0
	}
	if l.failedTasks < unfitAfter {
		return
	}
	if !l.warned || !cause.Transient {
		l.warned = true
		f.log.Warn("a step fails on a remote worker but not here, so it runs here", "worker", w.peer.Name(), "step", cause.Step, "error", cause.Error)
	}
	if cause.Transient {
		return
	}
	steps := c.assignment.split.remote
	ids := plan.IDs(f.program.Plan.Steps[steps.From:steps.To])
	switch {
	case cause.Step == op.SourceStep:
		l.otherData = true
	case slices.Contains(ids, cause.Step):
		l.unfitSteps = append(l.unfitSteps, cause.Step)
	default: // A fused kernel has failed as a whole.
		l.unfitSteps = append(l.unfitSteps, ids...)
	}
	l.failedTasks = 0
	w.assignment = nil
	signal(w.reconnect)
	f.rebalance()
}
