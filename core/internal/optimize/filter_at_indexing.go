package optimize

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// FilterAtIndexing applies leading filters that read only the source's metadata to the index, so that
// the pipeline stays one-to-one and keeps a length. It is part of every plan.
//
// A step that chooses by a field has every sample looked at anyway, and must know which are kept. A filter before
// it may therefore read any field of the source. One after a step that draws sees the draws, and so stays.
type FilterAtIndexing struct{}

// Name implements plan.Rule.
func (FilterAtIndexing) Name() string { return "filter_at_indexing" }

// Apply implements plan.Rule.
func (FilterAtIndexing) Apply(p *plan.Plan, _ plan.Facts) (plan.Decision, error) {
	var changes []string
	all := slices.Concat(p.Order, p.Steps)
	needsIO := func(field string) bool { return !slices.Contains(p.Source.Info.Metadata, field) }
	for len(p.Steps) > 0 && !plan.Takes(p.Order) {
		n := p.Steps[0]
		seesDraws := slices.ContainsFunc(all, func(other *plan.Node) bool { return other.Draws() && !other.Follows(n) })
		if n.Kind() != op.Filter || n.Step.Opaque || !n.Step.Deterministic || seesDraws {
			break
		}
		if len(p.Source.Info.Metadata) > 0 && !slices.ContainsFunc(n.Step.Reads, needsIO) {
			changes = append(changes, n.ID+" needs only metadata")
		} else if at := slices.IndexFunc(all, func(other *plan.Node) bool { return other.Follows(n) }); at >= 0 {
			changes = append(changes, n.ID+" is needed by "+all[at].ID)
		} else {
			break
		}
		p.Order, p.Steps = append(p.Order, n), p.Steps[1:]
	}
	p.Hoist()
	return applied(changes)
}
