package core

import (
	"cmp"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/machine"
	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
)

// sizes are a byte budget, and the memory cache's part of it.
type sizes struct{ budget, cache int64 }

// automaticSizes leaves half of the available memory to the trainer, and gives half of the rest to the cache.
func automaticSizes(available int64) sizes {
	const leastBudget = 64 << 20
	budget := max(available/2, leastBudget)
	return sizes{budget, budget / 2}
}

// divide decides this loader's workers and memory. By itself it gets its rank's share of the machine.
func (s *Setup) divide() error {
	o := &s.options
	if o.Shared != nil {
		return s.divideShared()
	}
	r := machine.Detect()
	own, err := s.rankSizes(r)
	o.Workers = cmp.Or(o.Workers, s.doc.Tuning.Workers, max(r.CPUs/o.LocalRanks, 1))
	o.CPU = cmp.Or[CPU](o.CPU, make(exec.Cores, o.Workers))
	o.Memory, s.cacheMemory, s.budget = own.budget, own.cache, &memory.Budget{Limit: own.budget}
	return err
}

// divideShared pools the shares of all ranks, and lets a loader use the cores that the others leave.
func (s *Setup) divideShared() error {
	o := &s.options
	r := o.Shared.machine
	own, err := s.rankSizes(r)
	if err != nil {
		return err
	}
	automatic := r.CPUs
	if slices.ContainsFunc(s.doc.Plugins, func(p pipeline.Plugin) bool { return p.Command != nil }) {
		automatic = max(r.CPUs/o.LocalRanks, 1) // Each worker would keep a process, for every rank.
	}
	if o.Workers = cmp.Or(o.Workers, s.doc.Tuning.Workers, automatic); o.Shared.quota.Workers > 0 {
		o.Workers = min(o.Workers, r.CPUs)
	}
	o.CPU = cmp.Or(o.CPU, o.Shared.cpu(o.Workers))

	var all sizes
	s.shared, all = o.Shared.memory(sizes{timesOrMost(own.budget, o.LocalRanks), timesOrMost(own.cache, o.LocalRanks)})
	o.Memory = min(cmp.Or(o.Memory, s.doc.Tuning.Memory, all.budget/int64(o.LocalRanks)), all.budget)
	if s.budget = (&memory.Budget{Limit: o.Memory}); own.cache > 0 {
		s.cacheMemory = all.cache
	}
	return nil
}

func timesOrMost(bytes int64, n int) int64 {
	const most = 1 << 60
	return min(bytes, most/int64(n)) * int64(n)
}

// rankSizes are those of one rank.
func (s *Setup) rankSizes(r machine.Resources) (sizes, error) {
	tuning := s.doc.Tuning
	automatic, asked := automaticSizes(r.Memory/int64(s.options.LocalRanks)), cmp.Or(s.options.Memory, tuning.Memory)
	own := sizes{budget: cmp.Or(asked, automatic.budget)}
	switch {
	case tuning.CacheMemory == nil:
		own.cache = min(own.budget/2, automatic.cache)
	case asked == 0:
		own = sizes{max(own.budget, *tuning.CacheMemory+automatic.budget/2), *tuning.CacheMemory}
	case *tuning.CacheMemory >= asked:
		return own, pipeline.Pos{File: s.doc.Path}.Errorf("tuning.cache.memory must be less than the memory budget, which it is part of")
	default:
		own.cache = *tuning.CacheMemory
	}
	return own, nil
}
