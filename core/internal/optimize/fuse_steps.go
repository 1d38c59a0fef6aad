package optimize

import (
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/plan"
)

// FuseSteps lets each provider run its adjacent steps as one kernel.
type FuseSteps struct{}

// Name implements plan.Rule.
func (FuseSteps) Name() string { return "fuse_steps" }

// Apply implements plan.Rule.
func (FuseSteps) Apply(p *plan.Plan, _ plan.Facts) (plan.Decision, error) {
	p.Fuse = true
	var changes []string
	for _, u := range slices.Concat(p.Units(p.Steps), p.Units(p.BatchSteps)) {
		if n := len(u.Nodes); n > 1 {
			changes = append(changes, fmt.Sprintf("%d steps from %s to %s run as one", n, u.Nodes[0].ID, u.Nodes[n-1].ID))
		}
	}
	decision, err := applied(changes)
	decision.Applied = true // Steps inside composites may fuse even where none do here.
	return decision, err
}
