// Package cache keeps the results of a pipeline's deterministic first steps, in memory and on disk.
//
// Shuffled epochs visit every sample equally often, so no sample is worth more than another. Each tier
// therefore keeps what comes first until it is full, and replaces nothing. Its hit ratio is then the
// share that fits, which any replacement would only lower.
package cache

import (
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// LeastFit is the share of the samples below which a cache is not worth its memory.
const LeastFit = 0.01

// Config sizes the tiers. With no Memory, or no Dir, that tier is off.
type Config struct {
	Memory int64
	Dir    string
	Disk   int64 // 0 is half of the room that there is
	// DiskIndex is the most memory that the index of the disk tier may take.
	DiskIndex int64
	Budget    op.Budget
	// Shared, if set, is the memory tier to use in place of one of the store's own.
	Shared *Memory
	Reader Reader
	Log    *slog.Logger
}

// Store is a loader's cache. It never fails: a fault costs time and a warning.
type Store struct {
	memory       *Memory // may be nil, like disk
	disk         *diskTier
	capacity     int64 // of the memory tier, once all who share it have contributed
	shared       bool
	reader       Reader
	log          *slog.Logger
	hits, misses atomic.Int64
	indexHits    atomic.Int64

	jobs   *jobs
	mu     sync.Mutex
	joined map[job]keyReader
}

// Open makes the tiers.
func Open(cfg Config) *Store {
	s := &Store{shared: cfg.Shared != nil, reader: cfg.Reader, log: cfg.Log, jobs: &jobs{}, joined: map[job]keyReader{}}
	if s.shared {
		s.jobs = &cfg.Shared.jobs
	}
	if cfg.Memory > 0 {
		s.memory, s.capacity = cfg.Shared, cfg.Memory
		if !s.shared {
			s.memory = NewMemory(cfg.Memory, cfg.Budget)
			s.memory.Contribute(Contributor{}, cfg.Memory)
		}
	}
	if cfg.Dir != "" {
		if disk, err := openDiskTier(cfg); err != nil {
			cfg.Log.Warn("running without the disk cache", "dir", cfg.Dir, "error", err)
		} else {
			s.disk = disk
		}
	}
	return s
}

// Capacity is how many bytes each tier may hold.
func (s *Store) Capacity() (memory, disk int64) {
	if s.disk != nil {
		disk = s.disk.limit
	}
	return s.capacity, disk
}

// Stats counts a store's lookups, and the bytes in its memory tier.
type Stats struct {
	Hits        int64 `json:"hits"`
	Misses      int64 `json:"misses"`
	MemoryBytes int64 `json:"memory_bytes"`
	// IndexHits counts the files whose seek index was found. Hits and Misses count only samples.
	IndexHits int64 `json:"index_hits"`
}

// Stats returns the counts so far.
func (s *Store) Stats() Stats {
	stats := Stats{Hits: s.hits.Load(), Misses: s.misses.Load(), IndexHits: s.indexHits.Load()}
	if s.memory != nil {
		stats.MemoryBytes = s.memory.used.Load()
	}
	return stats
}

// Close ends the use of both tiers, whose results the loader may not touch any more.
func (s *Store) Close() {
	for j, reader := range s.joined {
		s.jobs.leave(j, reader.knownKeys)
	}
	clear(s.joined)
	if s.disk != nil {
		s.disk.close()
	}
	if s.memory == nil {
		return
	}
	if s.memory.leave(s); !s.shared {
		s.memory.Trim()
	}
}
