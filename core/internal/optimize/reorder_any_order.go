package optimize

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// nanosPerInstruction puts Wasm instruction counts on the scale of declared costs.
const nanosPerInstruction = 0.3

// ReorderAnyOrder gives each any_order its cheapest legal order. That changes bytes, so it rests on
// nothing that differs between runs: only declared costs, instruction counts and sizes.
type ReorderAnyOrder struct {
	// Sizes measures the plan's first n steps on fixed samples.
	Sizes func(p *plan.Plan, n int) (plan.Profile, error)
}

// Name implements plan.Rule.
func (ReorderAnyOrder) Name() string { return "reorder_any_order" }

// Apply implements plan.Rule.
func (r ReorderAnyOrder) Apply(p *plan.Plan, _ plan.Facts) (plan.Decision, error) {
	spans := groups(p.Steps)
	if len(spans) == 0 {
		return applied(nil)
	}
	sizes, err := r.Sizes(p, spans[len(spans)-1].end)
	if err != nil {
		return plan.Decision{}, err
	}
	var changes []string
	for _, s := range spans {
		order, gain := cheapest(p, s, sizes, func(n *plan.Node, m plan.Measure) float64 {
			if n.Step.Cost == 0 && m.Instructions > 0 {
				return nanosPerInstruction * m.Instructions
			}
			return n.Cost() * max(m.BytesIn, 1)
		})
		candidate := p.Clone()
		copy(candidate.Steps[s.start:], order)
		if candidate = candidate.Clone(); gain > 0 && candidate.Rebind() == nil {
			*p = *candidate
			changes = append(changes, fmt.Sprintf("%s (%.0f%% less work)", strings.Join(plan.IDs(order), ", "), 100*gain))
		}
	}
	if len(changes) == 0 {
		return declined("the written order is already the cheapest")
	}
	return applied(changes)
}

// span is a range of a plan's steps.
type span struct{ start, end int }

// groups finds the any_order groups that have more than one step.
func groups(steps []*plan.Node) []span {
	return runs(steps, func(first, n *plan.Node) bool { return n.Group != "" && n.Group == first.Group })
}

// runs finds the longest ranges, of two or more steps, that all belong with their first.
func runs(steps []*plan.Node, belongs func(first, n *plan.Node) bool) []span {
	var spans []span
	for start := 0; start < len(steps); {
		end := start
		for end < len(steps) && belongs(steps[start], steps[end]) {
			end++
		}
		if end-start > 1 {
			spans = append(spans, span{start, end})
		}
		start = max(end, start+1)
	}
	return spans
}

// GroupOrder lists the steps inside the plan's any_order groups, in their order.
func GroupOrder(p *plan.Plan) []string {
	var ids []string
	for _, s := range groups(p.Steps) {
		ids = append(ids, plan.IDs(p.Steps[s.start:s.end])...)
	}
	return ids
}

// PinAnyOrder gives each any_order the order that GroupOrder once returned.
type PinAnyOrder struct {
	Order []string
	By    string // what pins it
}

// Name implements plan.Rule.
func (PinAnyOrder) Name() string { return ReorderAnyOrder{}.Name() }

// Apply implements plan.Rule.
func (r PinAnyOrder) Apply(p *plan.Plan, _ plan.Facts) (plan.Decision, error) {
	var changes []string
	for _, s := range groups(p.Steps) {
		members := p.Steps[s.start:s.end]
		slices.SortStableFunc(members, func(a, b *plan.Node) int { return slices.Index(r.Order, a.ID) - slices.Index(r.Order, b.ID) })
		for i, n := range members {
			if !slices.Contains(r.Order, n.ID) || slices.ContainsFunc(members[i:], n.MustFollow) {
				return plan.Decision{}, fmt.Errorf("the order in %s is not one that %s allows", r.By, n.Group)
			}
		}
		changes = append(changes, fmt.Sprintf("%s (pinned by %s)", strings.Join(plan.IDs(members), ", "), r.By))
	}
	return applied(changes)
}

// Hints points out runs of steps that would be much cheaper in another order, if the user allowed it.
func Hints(p *plan.Plan, measured plan.Profile, total float64) []string {
	const worthSaying = 0.1
	var hints []string
	free := func(_, n *plan.Node) bool { return n.Group == "" && (n.OneToOne() || n.Kind() == op.Filter) }
	for _, s := range runs(p.Steps, free) {
		written := p.Steps[s.start:s.end]
		order, gain := cheapest(p, s, measured, func(_ *plan.Node, m plan.Measure) float64 { return m.Nanos })
		var nanos float64
		for _, n := range written {
			nanos += measured[n.ID].Nanos
		}
		if gain *= min(nanos/total, 1); gain < worthSaying {
			continue
		}
		first, last := 0, len(order)-1
		for order[first] == written[first] {
			first++
		}
		for order[last] == written[last] {
			last--
		}
		hints = append(hints, fmt.Sprintf("any_order around the steps from %s to %s would save about %.0f%% of the CPU, "+
			"and change values. They would run as %s.", written[first].ID, written[last].ID, 100*gain, strings.Join(plan.IDs(order[first:last+1]), ", ")))
	}
	return hints
}
