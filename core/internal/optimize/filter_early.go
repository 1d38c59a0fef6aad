package optimize

import (
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// FilterEarly moves each filter before the maps whose results it does not read. It is part of every
// plan, so that all plans fail the same samples.
type FilterEarly struct{}

// Name implements plan.Rule.
func (FilterEarly) Name() string { return "filter_early" }

// Apply implements plan.Rule.
func (FilterEarly) Apply(p *plan.Plan, _ plan.Facts) (plan.Decision, error) {
	var changes []string
	for i := range p.Steps {
		filter := p.Steps[i]
		if filter.Kind() != op.Filter || filter.Step.Opaque {
			continue
		}
		to := i
		for to > 0 && passes(filter, p.Steps[to-1]) {
			to--
		}
		// A filter stays behind the filters written before it, and does not split another any_order.
		for to < i && (p.Steps[to].Kind() == op.Filter || splits(p.Steps, to, filter)) {
			to++
		}
		if before := p.Steps[to]; to < i && trySteps(p, moved(p.Steps, i, to)) {
			if before.Group != filter.Group {
				p.Steps[to].Group = ""
			}
			changes = append(changes, fmt.Sprintf("%s runs before %s", filter.ID, before.ID))
		}
	}
	return applied(changes)
}

func passes(filter, n *plan.Node) bool {
	if filter.MustFollow(n) || decidesPresence(n, filter.Step.Optional) {
		return false
	}
	return n.Kind() == op.Filter || (n.OneToOne() && !n.Step.Opaque && !overlap(filter.Step.Reads, n.Step.Writes) && !mayMove(n.Step, filter.Step.Reads))
}

// mayMove reports whether a step on an image might move one of the fields with it. A field of unknown
// type may turn out to be boxes or a mask, and the step's Writes cannot list it.
func mayMove(step *op.Step, fields []string) bool {
	onImage := slices.ContainsFunc(step.Reads, func(name string) bool {
		t := step.Out.Fields[name]
		unknown := t.Role == record.NoRole && (t.Kind == record.Null || t.Kind == record.Tensor)
		return t.Role == record.Image || t.Role == record.Planar || unknown
	})
	return onImage && step.Out.Open && slices.ContainsFunc(fields, func(name string) bool { return step.Out.Fields[name].Kind == record.Null })
}

func splits(steps []*plan.Node, at int, filter *plan.Node) bool {
	group := steps[at].Group
	return at > 0 && group != "" && group != filter.Group && steps[at-1].Group == group
}
