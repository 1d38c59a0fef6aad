package cache

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// keepIdle is how long results outlive their last reader, for the next job of a sweep.
const keepIdle = 2 * time.Minute

// Memory is a memory tier, which the stores of several loaders may share. It has a rack for each
// cache point, and gives up only racks that nobody reads.
type Memory struct {
	limit  int64
	budget op.Budget
	used   atomic.Int64
	full   atomic.Bool

	mu    sync.Mutex // also guards the racks' readers and slabs
	racks map[string]*rack
}

// NewMemory makes a tier of up to limit bytes, which it charges to budget as it takes them.
func NewMemory(limit int64, budget op.Budget) *Memory {
	return &Memory{limit: limit, budget: budget, racks: map[string]*rack{}}
}

// Used is the number of bytes that the tier holds.
func (m *Memory) Used() int64 { return m.used.Load() }

// join makes a store a reader of a rack, until leave.
func (m *Memory) join(s *Store, name string) (*rack, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.racks[name]
	if r == nil {
		var err error
		if r, err = newRack(m, name); err != nil {
			return nil, err
		}
		m.racks[name] = r
	}
	r.readers[s] = s.reader
	r.review()
	return r, nil
}

func (m *Memory) leave(s *Store) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.racks {
		if _, reads := r.readers[s]; !reads {
			continue
		}
		delete(r.readers, s)
		if r.review(); len(r.readers) == 0 {
			r.idleSince = time.Now()
			m.full.Store(false)
		}
	}
	if s.shared {
		time.AfterFunc(keepIdle, func() { m.dropIdle(keepIdle) })
	}
}

// Trim frees all results that no open store reads.
func (m *Memory) Trim() { m.dropIdle(0) }

func (m *Memory) dropIdle(age time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for r := m.longestIdle(); r != nil && time.Since(r.idleSince) >= age; r = m.longestIdle() {
		m.drop(r)
	}
}

func (m *Memory) longestIdle() (oldest *rack) {
	for _, r := range m.racks {
		if len(r.readers) == 0 && (oldest == nil || r.idleSince.Before(oldest.idleSince)) {
			oldest = r
		}
	}
	return oldest
}

func (m *Memory) drop(r *rack) {
	delete(m.racks, r.name)
	m.charge(r, -r.used)
	m.full.Store(false)
	r.free()
}

func (m *Memory) charge(r *rack, bytes int64) {
	r.used += bytes
	m.used.Add(bytes)
	m.budget.Charge(bytes)
}

// reserve returns size bytes in a rack, or nil if there is no room.
func (m *Memory) reserve(r *rack, size int) []byte {
	cost := int64(aligned(size) + indexOverhead)
	m.mu.Lock()
	defer m.mu.Unlock()
	for used := m.used.Load(); used+cost > m.limit; used = m.used.Load() {
		idle := m.longestIdle()
		if idle == nil {
			// One huge sample does not close a tier that has room for many like those before it.
			m.full.Store(used >= m.limit/2 || used == 0)
			return nil
		}
		m.drop(idle)
	}
	frame := r.carve(size)
	if frame == nil {
		m.full.Store(true)
		return nil
	}
	m.charge(r, cost)
	return frame
}
