package optimize

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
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
	if filter.MustFollow(n) {
		return false
	}
	return n.Kind() == op.Filter || (n.OneToOne() && !n.Step.Opaque && !overlap(filter.Step.Reads, n.Step.Writes))
}

func splits(steps []*plan.Node, at int, filter *plan.Node) bool {
	group := steps[at].Group
	return at > 0 && group != "" && group != filter.Group && steps[at-1].Group == group
}
