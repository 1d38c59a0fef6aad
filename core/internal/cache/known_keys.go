package cache

import (
	"sync"
	"sync/atomic"
)

// knownKeys remembers the keys of cached samples by index, so that a hit need not ask storage for a version.
// The ranks of one job share them, since each reads other samples in each epoch.
type knownKeys struct {
	keys table[int64, knownKey]
	// joins counts the loaders so far. Each trusts only what was found out after it joined.
	joins atomic.Uint32

	// Under the mutex of jobs.
	ranks map[int]bool
	open  int
}

type knownKey struct {
	key   Key
	joins uint32
}

// job is what the ranks of one job have in common, for one cache point.
type job struct {
	results, place string
	seed           uint64
	world          int
}

// jobs has the knownKeys of the jobs that are running. The zero value is ready.
type jobs struct {
	mu    sync.Mutex
	known map[job]*knownKeys
}

// keyReader is one loader's use of knownKeys.
type keyReader struct {
	*knownKeys
	since uint32
}

// join starts afresh if the rank has joined before, since its loader is then of a later run.
func (all *jobs) join(j job, rank int) keyReader {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.known == nil {
		all.known = map[job]*knownKeys{}
	}
	k := all.known[j]
	if k == nil || k.ranks[rank] {
		k = &knownKeys{ranks: map[int]bool{}}
		all.known[j] = k
	}
	k.ranks[rank] = true
	k.open++
	return keyReader{k, k.joins.Add(1)}
}

func (all *jobs) leave(j job, k *knownKeys) {
	all.mu.Lock()
	defer all.mu.Unlock()
	k.open--
	if k.open == 0 && all.known[j] == k {
		delete(all.known, j)
	}
}

func (r keyReader) get(index int64) (Key, bool) {
	known, found := r.keys.get(uint8(index), index)
	return known.key, found && known.joins >= r.since
}
