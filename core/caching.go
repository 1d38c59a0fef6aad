package core

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/internal/cache"
	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/optimize"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// openCache makes a loader's store. Once says that the loader reads no sample twice, so that memory is
// worth spending only on what another loader will read.
func (s *Setup) openCache(once bool) *cache.Store {
	o, tuning := s.options, s.doc.Tuning
	cfg := cache.Config{
		Memory: s.cacheMemory, Dir: tuning.CacheDir, Disk: tuning.CacheDisk, DiskIndex: s.budget.Limit / 4, Budget: s.budget, Log: o.Log,
		Reader: cache.Reader{Once: once, Seed: s.seed, Rank: o.Rank, World: o.WorldSize},
	}
	if s.shared != nil {
		cfg.Shared = s.shared.cache
		cfg.Shared.Contribute(cache.Contributor{Process: o.RankProcess, Rank: o.Rank}, s.cacheShare)
	} else if once {
		cfg.Memory = 0
	}
	return cache.Open(cfg)
}

// place tells a plan's data from other data, and from a copy of it.
func (l *Loader) place(p *plan.Plan) string {
	return plan.Hash(p.Source.Info.Fingerprint, l.setup.doc.Dir, fmt.Sprint(p.Source.Params, l.Revisions().All()))
}

// agreeOnCache makes loaders that share a cache and a deterministic prefix pick the same point in it.
// Noise in their measurements could otherwise keep them from each other's results.
func (s *Setup) agreeOnCache(rule optimize.CachePrefix) plan.Rule {
	if s.shared == nil || rule.Unable != "" || rule.Pinned != nil {
		return rule
	}
	return agreedPrefix{rule, s.shared}
}

type agreedPrefix struct {
	optimize.CachePrefix
	shared *sharedMemory
}

// Apply implements plan.Rule.
func (r agreedPrefix) Apply(p *plan.Plan, facts plan.Facts) (plan.Decision, error) {
	decision, err := r.CachePrefix.Apply(p, facts)
	if err != nil || p.Columns {
		return decision, err
	}
	prefix := exec.ResultsFingerprint(p.Source, p.Steps[:p.Cacheable()]) + p.Source.Info.Fingerprint
	if n := p.Preparable(); n != nil {
		prefix += n.Fingerprint()
	}
	if decision.Applied && facts.Profile != nil {
		r.shared.points.LoadOrStore(prefix, p.CacheAfter)
	}
	if point, agreed := r.shared.points.Load(prefix); agreed && point != p.CacheAfter {
		p.CacheAfter = point.(string)
		return plan.Decision{Applied: true, Reason: fmt.Sprintf("after %s, like the loaders that share this cache", point)}, nil
	}
	return decision, nil
}
