package core

import (
	"context"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// checkDeterminism tests the plugins' steps that a cache may follow, here or on a remote worker. A cache
// behind a step that only claims to be deterministic would freeze its augmentation.
func (l *Loader) checkDeterminism(ctx context.Context, p *plan.Plan) error {
	caches := l.offloads() || (l.caching != nil && l.caching.Unable == "")
	n := p.Cacheable()
	for n > 0 && !holdsPlugin(p.Steps[n-1]) {
		n--
	}
	if l.deterministic || !caches || n == 0 {
		return nil
	}
	sampler, err := l.sampler(ctx, l.config())
	if err != nil {
		return ctx.Err() // The run meets this fault too, and reports it at its own batch.
	}
	if err := sampler.CheckDeterminism(ctx, p, n); err != nil {
		return err
	}
	l.deterministic = true
	return nil
}

func holdsPlugin(n *plan.Node) bool {
	if n.Operator.Code != "" || (n.Step != nil && n.Step.Place != op.Builtin) {
		return true
	}
	return slices.ContainsFunc(n.Children, holdsPlugin)
}
