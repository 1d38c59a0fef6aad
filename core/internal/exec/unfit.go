package exec

import (
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/internal/control"
	"github.com/cedar-engine/cedar-engine/core/internal/fleet/wire"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// vainTasks in a row show that a worker lacks something, such as a module that a step imports.
const vainTasks = 3

// unfitness is what tasks have shown of a worker, and its greeting could not.
type unfitness struct {
	otherData bool     // it cannot read the trainer's data after all
	barred    []string // the steps that fail on it alone
	// vain counts the tasks in a row of which it failed every sample, and local workers none.
	vain   int
	warned bool
}

// amend corrects what a greeting has said of the worker.
func (u *unfitness) amend(w *control.Worker, p *plan.Plan) {
	w.Reads = w.Reads && !u.otherData
	for i := range w.Refusals {
		if slices.Contains(u.barred, p.Steps[i].ID) {
			w.Refusals[i] = "it fails on the worker, and not here"
		}
	}
}

// Amend corrects what a greeting has said of a worker by what its tasks have shown. Any goroutine may call it.
func (e *Executor) Amend(peer Peer, w *control.Worker, p *plan.Plan) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.crew != nil && e.crew.remotes[peer] != nil {
		e.crew.remotes[peer].amend(w, p)
	}
}

// appraise follows a task whose failed samples have been run locally. A worker that keeps failing good
// samples is given a cut without the step at fault, unless the fault is of a kind that may pass.
func (f *fleet) appraise(t *flight, s *shipment) {
	p, cause := t.remote, s.result.Cause
	if p.terms != t.terms || t.failures > 0 {
		return
	}
	if p.vain++; cause == nil || len(s.result.Failed) < len(s.sent) {
		p.vain = 0
	}
	if p.vain < vainTasks {
		return
	}
	if !p.warned || !cause.Transient {
		p.warned = true
		f.Log.Warn("a step fails on a remote worker but not here, so it runs here", "worker", p.peer.Name(), "step", cause.Step, "error", cause.Error)
	}
	if cause.Transient {
		return
	}
	ids := plan.IDs(f.program.Load().plan.Steps[t.route.stretch.From:t.route.stretch.To])
	switch {
	case cause.Step == op.SourceStep:
		p.otherData = true
	case slices.Contains(ids, cause.Step):
		p.barred = append(p.barred, cause.Step)
	default: // A fused kernel has failed as a whole.
		p.barred = append(p.barred, ids...)
	}
	p.terms, p.vain = nil, 0
	signal(p.regreet)
	f.tally()
}

// causeOf describes the first failure among items, or is nil.
func causeOf(items []op.Item) *wire.Cause {
	for i := range items {
		if it := &items[i]; it.Err != nil {
			return &wire.Cause{Step: it.FailedStep, Error: fmt.Sprintf("%.2000s", it.Err), Transient: op.IsTransient(it.Err)}
		}
	}
	return nil
}
