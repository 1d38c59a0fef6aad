package core

import (
	"cmp"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/internal/cache"
	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/machine"
	"github.com/cedar-engine/cedar-engine/core/internal/memory"
)

// Quota limits all the loaders of a Shared together. No document or option raises a limit that is set
// here. One that is zero or nil is automatic, and gives way to a loader that asks for another.
type Quota struct {
	// Workers is passed only by calls that a loader began before it got far ahead of another.
	Workers int
	Memory  int64
	// CacheMemory is the memory cache's part of Memory. It is half by default.
	CacheMemory *int64
}

// Shared is what the loaders of one process have in common when they name it in their Options: cores,
// which they share equally, one memory budget and one memory cache. Loaders with the same deterministic first
// steps find each other's results, and a sample that two of them want at once is computed once. It is safe for
// concurrent use.
type Shared struct {
	quota   Quota
	machine machine.Resources // as it was at the start, so that equal settings give equal sizes
	cores   *exec.SharedCores

	mu sync.Mutex
	// Loaders that ask for other sizes than the rest have a budget and a cache of those sizes in common.
	pools map[sizes]*sharedMemory
}

type sharedMemory struct {
	budget memory.Budget
	cache  *cache.Memory
	// points maps a deterministic prefix to the cache point that its first loader to measure it chose.
	points sync.Map
}

// NewShared makes a Shared. It starts nothing, and takes memory only as its loaders do.
func NewShared(quota Quota) *Shared {
	s := &Shared{quota: quota, machine: machine.Detect(), pools: map[sizes]*sharedMemory{}}
	s.machine.CPUs = cmp.Or(quota.Workers, s.machine.CPUs)
	s.cores = exec.NewSharedCores(s.machine.CPUs)
	return s
}

// cpu gives a loader that asks for more workers than there are cores, as for steps that sleep, its own grants.
func (s *Shared) cpu(workers int) CPU {
	if workers > s.machine.CPUs {
		return make(exec.Cores, workers)
	}
	return s.cores.Join(workers)
}

// memory returns the pool for a loader that would choose these sizes.
func (s *Shared) memory(wanted sizes) (*sharedMemory, sizes) {
	if q := s.quota; q.Memory > 0 || q.CacheMemory != nil {
		wanted = automaticSizes(s.machine.Memory)
		if q.Memory > 0 {
			wanted = sizes{q.Memory, q.Memory / 2}
		}
		if q.CacheMemory != nil {
			wanted.cache = min(*q.CacheMemory, wanted.budget)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	pool := s.pools[wanted]
	if pool == nil {
		pool = &sharedMemory{budget: memory.Budget{Limit: wanted.budget}}
		pool.cache = cache.NewMemory(wanted.cache, &pool.budget)
		s.pools[wanted] = pool
	}
	return pool, wanted
}

// Usage is the memory that the loaders of a Shared hold together.
type Usage struct {
	// MemoryBytes is the part of MemoryBudget that is in use, and CacheBytes the cache's part of that.
	MemoryBytes, MemoryBudget, CacheBytes int64
}

// Usage returns the present figures.
func (s *Shared) Usage() (u Usage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pool := range s.pools {
		u.MemoryBytes += pool.budget.Used()
		u.MemoryBudget += pool.budget.Limit
		u.CacheBytes += pool.cache.Used()
	}
	return u
}

// Trim frees the cached results that no open loader reads. Otherwise they stay for two minutes, or until
// their room is needed.
func (s *Shared) Trim() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pool := range s.pools {
		pool.cache.Trim()
	}
}
