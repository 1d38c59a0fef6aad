package cache

import (
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/ristretto/v2"
	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

const (
	slabSize = 64 << 20
	// indexOverhead is about what ristretto's maps take for each entry, on a heap that may double.
	indexOverhead = 400
)

// memoryTier keeps frames in mappings of its own, since gigabytes on the Go heap would let as much
// garbage pile up before a collection. Ristretto is the index. It does not decide admission: its own
// policy evicts, and its count of the remaining room lags.
type memoryTier struct {
	index  *ristretto.Cache[[]byte, []byte]
	limit  int64
	budget op.Budget
	used   atomic.Int64
	full   atomic.Bool

	mu    sync.Mutex
	slabs [][]byte
	rest  []byte
}

func newMemoryTier(limit int64, budget op.Budget) (*memoryTier, error) {
	index, err := ristretto.NewCache(&ristretto.Config[[]byte, []byte]{
		NumCounters: 1024, MaxCost: 1 << 62, BufferItems: 64, IgnoreInternalCost: true,
		KeyToHash: func(key []byte) (uint64, uint64) {
			return binary.LittleEndian.Uint64(key), binary.LittleEndian.Uint64(key[8:])
		},
	})
	if err != nil {
		return nil, err
	}
	return &memoryTier{index: index, limit: limit, budget: budget}, nil
}

func (m *memoryTier) hasRoom() bool { return m != nil && !m.full.Load() }

func (m *memoryTier) get(key Key) []byte {
	if m == nil {
		return nil
	}
	frame, _ := m.index.Get(key[:])
	return frame
}

// put keeps the size bytes that fill writes, and returns them, or nil if there is no room.
func (m *memoryTier) put(key Key, size int, fill func([]byte)) []byte {
	if !m.hasRoom() {
		return nil
	}
	frame := m.reserve(size)
	if frame == nil {
		return nil
	}
	fill(frame)
	// Set drops the entry when its queue is full, and the room is already spent.
	for !m.index.Set(key[:], frame, 1) {
		m.index.Wait()
	}
	return frame
}

func (m *memoryTier) reserve(size int) []byte {
	aligned := (size + record.FrameAlign - 1) &^ (record.FrameAlign - 1)
	cost := int64(aligned + indexOverhead)
	m.mu.Lock()
	defer m.mu.Unlock()
	if used := m.used.Load(); used+cost > m.limit {
		// One huge sample does not close a tier that has room for many like those before it.
		m.full.Store(used >= m.limit/2 || used == 0)
		return nil
	}
	if aligned > len(m.rest) {
		slab, err := unix.Mmap(-1, 0, max(aligned, slabSize), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			m.full.Store(true)
			return nil
		}
		preferHugePages(slab)
		m.slabs, m.rest = append(m.slabs, slab), slab
	}
	frame := m.rest[:size:size]
	m.rest = m.rest[aligned:]
	m.used.Add(cost)
	m.budget.Charge(cost)
	return frame
}

func (m *memoryTier) close() {
	m.index.Close()
	for _, slab := range m.slabs {
		_ = unix.Munmap(slab) // It fails only for what is not a mapping.
	}
	m.slabs, m.rest = nil, nil
}
