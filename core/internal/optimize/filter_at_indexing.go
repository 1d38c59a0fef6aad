package optimize

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// FilterAtIndexing applies leading filters that read only the source's metadata to the index, so that
// the pipeline stays one-to-one and keeps a length. It is part of every plan.
type FilterAtIndexing struct{}

// Name implements plan.Rule.
func (FilterAtIndexing) Name() string { return "filter_at_indexing" }

// Apply implements plan.Rule.
func (FilterAtIndexing) Apply(p *plan.Plan, _ plan.Facts) (plan.Decision, error) {
	var changes []string
	needsIO := func(field string) bool { return !slices.Contains(p.Source.Info.Metadata, field) }
	for len(p.Steps) > 0 && len(p.Source.Info.Metadata) > 0 && !plan.Takes(p.Order) {
		n := p.Steps[0]
		if n.Kind() != op.Filter || n.Step.Opaque || !n.Step.Deterministic || slices.ContainsFunc(n.Step.Reads, needsIO) {
			break
		}
		p.Order, p.Steps = append(p.Order, n), p.Steps[1:]
		changes = append(changes, n.ID+" needs only metadata")
	}
	p.Hoist()
	return applied(changes)
}
