// Package cache keeps the results of a pipeline's deterministic first steps, in memory and on disk.
//
// Shuffled epochs visit every sample equally often, so no sample is worth more than another. Each tier
// therefore keeps what comes first until it is full, and replaces nothing. Its hit ratio is then the
// share that fits, which any replacement would only lower.
package cache

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"sync/atomic"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Config sizes the tiers. With no Memory, or no Dir, that tier is off.
type Config struct {
	Memory int64
	Dir    string
	Disk   int64 // 0 is half of the room that there is
	Budget op.Budget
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
}

// Open makes the tiers.
func Open(cfg Config) *Store {
	s := &Store{shared: cfg.Shared != nil, reader: cfg.Reader, log: cfg.Log}
	if cfg.Memory > 0 {
		s.memory, s.capacity = cfg.Shared, cfg.Memory
		if !s.shared {
			s.memory = NewMemory(cfg.Memory, cfg.Budget)
			s.memory.Contribute(Contributor{}, cfg.Memory)
		}
	}
	if cfg.Dir != "" {
		var err error
		if s.disk, err = openDiskTier(cfg.Dir, cfg.Disk, cfg.Log); err != nil {
			cfg.Log.Warn("running without the disk cache", "dir", cfg.Dir, "error", err)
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
}

// Stats returns the counts so far.
func (s *Store) Stats() Stats {
	stats := Stats{Hits: s.hits.Load(), Misses: s.misses.Load()}
	if s.memory != nil {
		stats.MemoryBytes = s.memory.used.Load()
	}
	return stats
}

// Close ends the use of the memory tier, whose results the loader may not touch any more.
func (s *Store) Close() {
	if s.memory == nil {
		return
	}
	if s.memory.leave(s); !s.shared {
		s.memory.Trim()
	}
}

// Key names one result. The zero Key is that of a sample which cannot be cached.
type Key [sha256.Size]byte

// View is the part of a store that holds one cache point of one pipeline.
type View struct {
	*Store
	dataset op.Versioned
	shelf   *shelf
	rack    *rack // nil with no memory tier
}

// View returns the results of the steps with this fingerprint. The label describes them in a listing.
func (s *Store) View(dataset op.Versioned, fingerprint, label string) *View {
	v := &View{Store: s, dataset: dataset, shelf: &shelf{name: fingerprint, label: label}}
	if s.memory != nil {
		// Other data gets another rack, so that it can be freed by itself.
		if described, ok := dataset.(op.Dataset); ok {
			fingerprint += described.Info().Fingerprint
		}
		var err error
		if v.rack, err = s.memory.join(s, fingerprint); err != nil {
			s.log.Warn("running without the memory cache", "error", err)
		}
	}
	return v
}

// Key names the result for a sample as it is now.
func (v *View) Key(ctx context.Context, index int64) Key {
	version, err := v.dataset.Version(ctx, index)
	if err != nil {
		return Key{} // The read that follows reports the fault.
	}
	return sha256.Sum256([]byte(v.shelf.name + version))
}

// Get fills an item from the cache. Alloc supplies the memory for what comes from disk.
func (v *View) Get(key Key, it *op.Item, decoder *record.Decoder, alloc func(int) []byte) bool {
	frame := v.find(key, alloc)
	entries, err := []record.Entry(nil), error(nil)
	if frame != nil {
		entries, err = decoder.Decode(frame, frame)
	}
	if frame == nil || err != nil {
		v.misses.Add(1)
		return false
	}
	v.hits.Add(1)
	if it.Dropped = len(entries) == 0; !it.Dropped {
		it.Key = entries[0].Key
		for _, f := range entries[0].Fields {
			it.Fields = append(it.Fields, record.Field{Name: f.Name, Value: f.Value.Share()})
		}
	}
	return true
}

func (v *View) find(key Key, alloc func(int) []byte) []byte {
	if key == (Key{}) {
		return nil
	}
	if frame := v.rack.get(key); frame != nil {
		return frame
	}
	frame := v.disk.get(v.shelf, key, alloc)
	if frame != nil {
		v.rack.put(key, len(frame), func(dst []byte) { copy(dst, frame) })
	}
	return frame
}

// HasRoom reports whether a new result would be kept.
func (v *View) HasRoom() bool { return v.rack.hasRoom() || v.disk.hasRoom() }

// Put keeps an item, or the fact that a filter dropped it. Alloc supplies scratch memory.
func (v *View) Put(key Key, it *op.Item, alloc func(int) []byte) {
	if key == (Key{}) {
		return
	}
	var entries []record.Entry
	if !it.Dropped {
		entries = []record.Entry{{Sample: record.Sample{Key: it.Key, Fields: it.Fields}}}
	}
	size := record.FrameSize(entries)
	frame := v.rack.put(key, size, func(dst []byte) { record.EncodeFrame(dst, entries) })
	if !v.disk.hasRoom() {
		return
	}
	if frame == nil {
		frame = alloc(size)
		record.EncodeFrame(frame, entries)
	}
	v.disk.put(v.shelf, key, frame)
}
