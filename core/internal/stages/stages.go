// Package stages says where the steps of a plan can run.
package stages

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// Cut divides a plan's Steps where a queue must stand between them. Workers run front on chunks in any order.
// One goroutine runs serial, which starts at the first stream step, in the samples' order. Workers run
// back, which is one-to-one, straight into the batch.
func Cut(p *plan.Plan) (front, serial, back []*plan.Node) {
	if p.OneToOne() {
		return nil, nil, p.Steps
	}
	first, last := len(p.Steps), len(p.Steps)
	for i, n := range p.Steps {
		if n.Kind() == op.Stream {
			first = min(first, i)
		}
		if i >= first && !n.OneToOne() {
			last = i + 1
		}
	}
	return p.Steps[:first], p.Steps[first:last], p.Steps[last:]
}

// Movable is the range of Steps that other machines may share in: the first stage that workers run.
func Movable(p *plan.Plan) (first, end int) {
	front, _, back := Cut(p)
	if len(front) > 0 || (!p.OneToOne() && p.Source.Info.Shards == 0) {
		return 0, len(front)
	}
	return len(p.Steps) - len(back), len(p.Steps)
}

// Stays says why no other machine can run the step, or is empty if one can.
func Stays(n *plan.Node) string {
	switch {
	case n.Step.Kernel == nil || n.Kind() == op.Stream:
		return "it sees samples in order"
	case !slices.Contains([]op.Place{op.Builtin, op.Wasm, op.Subprocess}, n.Step.Place):
		return "it runs in the " + string(n.Step.Place)
	case opensFiles(n):
		return "it opens files that another machine may see differently"
	}
	return ""
}

// opensFiles reports whether the step has a path whose content its fingerprint may not cover.
func opensFiles(n *plan.Node) bool {
	hasPath := slices.ContainsFunc(n.Operator.Spec.Params, func(p op.Param) bool { return p.Type == op.Path || p.Type == op.Paths })
	return (hasPath && (n.Step == nil || n.Step.Assets == "")) || slices.ContainsFunc(n.Children, opensFiles)
}
