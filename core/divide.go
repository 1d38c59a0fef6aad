package core

import (
	"cmp"
	"os"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/machine"
	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/internal/launcher"
)

const leastBudget = 64 << 20

// sizes are a byte budget, and the memory cache's part of it.
type sizes struct{ budget, cache int64 }

// automaticSizes leaves half of the available memory to the trainer, and gives half of the rest to the cache.
func automaticSizes(available int64) sizes {
	budget := max(available/2, leastBudget)
	return sizes{budget, budget / 2}
}

// usualLocalRanks divides the memory where nothing says how many of a job's ranks are on this machine. Few
// machines have more accelerators, and too small a budget costs less than too large a one.
const usualLocalRanks = 8

// divide decides this loader's workers and memory. By itself it gets its rank's share of the machine.
func (s *Setup) divide(layout launcher.Layout) error {
	o := &s.options
	neighbors := launcher.FindNeighbors(os.DirFS("/proc"), cmp.Or(o.RankProcess, os.Getpid()), layout)
	o.LocalRanks = cmp.Or(layout.LocalRanks, min(layout.WorldSize, usualLocalRanks))
	if o.Shared != nil {
		return s.divideShared(neighbors)
	}
	r := machine.Detect()
	own, err := s.rankSizes(r)
	o.Workers = cmp.Or(o.Workers, s.doc.Tuning.Workers, max(r.CPUs/neighbors.OnCores, 1))
	o.CPU = cmp.Or[CPU](o.CPU, make(exec.Cores, o.Workers))
	o.Memory, s.cacheMemory, s.budget = own.budget, own.cache, &memory.Budget{Limit: own.budget}
	return err
}

// divideShared pools the shares of all ranks, and lets a loader use the cores that the others leave.
func (s *Setup) divideShared(neighbors launcher.Neighbors) error {
	o, tuning := &s.options, s.doc.Tuning
	r := o.Shared.machine
	own, err := s.rankSizes(r)
	if err != nil {
		return err
	}
	automatic := r.CPUs
	if slices.ContainsFunc(s.doc.Plugins, func(p pipeline.Plugin) bool { return p.Command != nil }) {
		automatic = max(r.CPUs/neighbors.OnCores, 1) // Each worker would keep a process, for every rank.
	}
	if o.Workers = cmp.Or(o.Workers, tuning.Workers, automatic); o.Shared.quota.Workers > 0 {
		o.Workers = min(o.Workers, r.CPUs)
	}
	o.CPU = cmp.Or(o.CPU, o.Shared.cpu(o.Workers))

	// Loaders with automatic sizes have one pool, even if they count the ranks differently.
	all, shares := automaticSizes(r.Memory), neighbors.OnHost
	asked := cmp.Or(o.Memory, tuning.Memory)
	if asked > 0 || tuning.CacheMemory != nil {
		all = sizes{timesOrMost(own.budget, o.LocalRanks), timesOrMost(own.cache, o.LocalRanks)}
		shares = o.LocalRanks
	}
	s.shared, all = o.Shared.memory(all)
	o.Memory = min(cmp.Or(asked, max(all.budget/int64(o.LocalRanks), min(own.budget, leastBudget))), all.budget)
	s.budget = &memory.Budget{Limit: o.Memory}
	if own.cache > 0 {
		// Ranks on other cores have other engines, so each engine's cache gets only its own ranks' shares.
		s.cacheShare = all.cache / int64(shares)
		s.cacheMemory = s.cacheShare * int64(min(neighbors.OnCores, shares))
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
