package cache

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/machine"
	"github.com/cedar-engine/cedar-engine/core/op"
)

const (
	// keepIdle is how long results outlive their last reader, for the next job of a sweep.
	keepIdle = 2 * time.Minute
	// lookEvery is how many bytes a tier takes between two looks at the machine's free memory, and
	// lookAgainAfter how long it waits if that was low.
	lookEvery      = 4 << 20
	lookAgainAfter = 5 * time.Second
)

// Memory is a memory tier, which the stores of several loaders may share. It has a partition for each
// cache point, and gives up only partitions that nobody reads.
type Memory struct {
	most   int64
	budget op.Budget
	// scarce reports that the machine is low on memory. A limit cannot foresee what other processes take.
	scarce func() bool
	used   atomic.Int64
	jobs   jobs

	mu         sync.Mutex // also guards the partitions' readers and slabs
	partitions map[string]*memoryPartition
	shares     map[Contributor]int64
	limit      int64 // the sum of the shares, up to most
	untilLook  int64 // bytes
}

// Contributor names a rank that shares a tier.
type Contributor struct{ Process, Rank int }

// NewMemory makes a tier that Contribute can raise to most bytes, which it charges to budget as it takes them.
func NewMemory(most int64, budget op.Budget) *Memory {
	return &Memory{most: most, budget: budget, scarce: machine.LowOnMemory, partitions: map[string]*memoryPartition{}, shares: map[Contributor]int64{}}
}

// Contribute adds a rank's share to the tier's room, once however many loaders the rank opens.
func (m *Memory) Contribute(by Contributor, bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if more := bytes - m.shares[by]; more > 0 && m.limit < m.most {
		m.shares[by] = bytes
		m.limit = min(m.limit+more, m.most)
		m.setFull(false)
	}
}

func (m *Memory) setFull(full bool) {
	for _, p := range m.partitions {
		p.full.Store(full)
	}
}

// setAside keeps so many bytes for a partition from those that have none set aside.
func (m *Memory) setAside(p *memoryPartition, bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p.setAside = bytes
	m.setFull(false)
}

// promised is the room that is set aside and not yet used, if a partition must leave that alone.
func (m *Memory) promised(to *memoryPartition) (bytes int64) {
	if to.setAside > 0 {
		return 0
	}
	for _, p := range m.partitions {
		if len(p.readers) > 0 {
			bytes += max(p.setAside-p.used, 0)
		}
	}
	return bytes
}

// Used is the number of bytes that the tier holds.
func (m *Memory) Used() int64 { return m.used.Load() }

// room counts the partitions that nobody reads as free.
func (m *Memory) room() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	room := m.limit
	for _, p := range m.partitions {
		if len(p.readers) > 0 {
			room -= p.used
		}
	}
	return room
}

// join makes a store a reader of a partition, until leave.
func (m *Memory) join(s *Store, name string) (*memoryPartition, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.partitions[name]
	if p == nil {
		var err error
		if p, err = newMemoryPartition(m, name); err != nil {
			return nil, err
		}
		m.partitions[name] = p
	}
	p.readers[s] = s.reader
	p.review()
	return p, nil
}

func (m *Memory) leave(s *Store) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.partitions {
		if _, reads := p.readers[s]; !reads {
			continue
		}
		delete(p.readers, s)
		if p.review(); len(p.readers) == 0 {
			p.idleSince = time.Now()
			m.setFull(false)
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
	for p := m.longestIdle(); p != nil && time.Since(p.idleSince) >= age; p = m.longestIdle() {
		m.drop(p)
	}
}

func (m *Memory) longestIdle() (oldest *memoryPartition) {
	for _, p := range m.partitions {
		if len(p.readers) == 0 && (oldest == nil || p.idleSince.Before(oldest.idleSince)) {
			oldest = p
		}
	}
	return oldest
}

func (m *Memory) drop(p *memoryPartition) {
	delete(m.partitions, p.name)
	m.charge(p, -p.used)
	m.setFull(false)
	p.free()
}

func (m *Memory) charge(p *memoryPartition, bytes int64) {
	p.used += bytes
	m.used.Add(bytes)
	m.budget.Charge(bytes)
}

// reserve returns size bytes in a partition, or nil if there is no room.
func (m *Memory) reserve(p *memoryPartition, size int) []byte {
	cost := int64(aligned(size) + indexOverhead)
	m.mu.Lock()
	defer m.mu.Unlock()
	promised := m.promised(p)
	for used := m.used.Load(); used+promised+cost > m.limit; used = m.used.Load() {
		idle := m.longestIdle()
		if idle == nil {
			// One huge sample does not close a tier that has room for many like those before it.
			p.full.Store(used+promised >= m.limit/2 || p.used == 0)
			return nil
		}
		m.drop(idle)
	}
	if !m.machineHasRoom(cost) {
		return nil
	}
	frame := p.carve(size)
	if frame == nil {
		m.setFull(true)
		return nil
	}
	m.charge(p, cost)
	return frame
}

// machineHasRoom closes the tier for a while if the machine is low on memory.
func (m *Memory) machineHasRoom(cost int64) bool {
	m.untilLook -= cost
	if m.untilLook >= 0 {
		return true
	}
	if !m.scarce() {
		m.untilLook = lookEvery
		return true
	}
	for idle := m.longestIdle(); idle != nil; idle = m.longestIdle() {
		m.drop(idle)
	}
	m.setFull(true)
	time.AfterFunc(lookAgainAfter, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.setFull(false)
	})
	return false
}
