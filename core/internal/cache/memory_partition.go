package cache

import (
	"encoding/binary"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/ristretto/v2"
	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/core/record"
)

const (
	slabSize = 64 << 20
	// indexOverhead is about what ristretto's maps take for each entry, on a heap that may double.
	indexOverhead = 400
)

// Reader says which samples a store's loader reads, and so whether anyone reads one twice.
type Reader struct {
	// Once is set if the loader itself reads no sample twice.
	Once        bool
	Seed        uint64
	Rank, World int
}

// overlaps is false for two ranks of one job, which divide each pass between them.
func (r Reader) overlaps(other Reader) bool {
	return r.Seed != other.Seed || r.World != other.World || r.Rank == other.Rank
}

// memoryPartition keeps the frames of one cache point in mappings of its own, since gigabytes on the Go heap would
// let as much garbage pile up before a collection. Ristretto is the index. It does not decide admission:
// its own policy evicts, and its count of the remaining room lags.
type memoryPartition struct {
	tier   *Memory
	name   string
	index  *ristretto.Cache[[]byte, []byte]
	claims claims
	// reread is set while some sample will be read again, and contested while two readers may want one at once.
	reread, contested atomic.Bool
	full              atomic.Bool

	readers   map[*Store]Reader
	idleSince time.Time
	used      int64
	setAside  int64
	slabs     [][]byte
	rest      []byte
}

func newMemoryPartition(tier *Memory, name string) (*memoryPartition, error) {
	index, err := ristretto.NewCache(&ristretto.Config[[]byte, []byte]{
		NumCounters: 1024, MaxCost: 1 << 62, BufferItems: 64, IgnoreInternalCost: true,
		KeyToHash: func(key []byte) (uint64, uint64) {
			return binary.LittleEndian.Uint64(key), binary.LittleEndian.Uint64(key[8:])
		},
	})
	if err != nil {
		return nil, err
	}
	return &memoryPartition{tier: tier, name: name, index: index, readers: map[*Store]Reader{}}, nil
}

// review follows a change of readers.
func (p *memoryPartition) review() {
	reread := false
	for s, reader := range p.readers {
		reread = reread || !reader.Once
		for other, second := range p.readers {
			reread = reread || (s != other && reader.overlaps(second))
		}
	}
	p.reread.Store(reread)
	p.contested.Store(reread && len(p.readers) > 1)
}

func (p *memoryPartition) hasRoom() bool { return p != nil && p.reread.Load() && !p.full.Load() }

func (p *memoryPartition) get(key Key) []byte {
	if p == nil {
		return nil
	}
	frame, _ := p.index.Get(key[:])
	return frame
}

// put keeps the size bytes that fill writes, and returns them, or nil if there is no room.
func (p *memoryPartition) put(key Key, size int, fill func([]byte)) []byte {
	if !p.hasRoom() {
		return nil
	}
	frame := p.tier.reserve(p, size)
	if frame == nil {
		return nil
	}
	fill(frame)
	// Set drops the entry when its queue is full, and the room is already spent.
	for !p.index.Set(key[:], frame, 1) {
		p.index.Wait()
	}
	return frame
}

func aligned(size int) int { return (size + record.FrameAlign - 1) &^ (record.FrameAlign - 1) }

func (p *memoryPartition) carve(size int) []byte {
	if aligned(size) > len(p.rest) {
		slab, err := unix.Mmap(-1, 0, max(aligned(size), slabSize), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			return nil
		}
		preferHugePages(slab)
		p.slabs, p.rest = append(p.slabs, slab), slab
	}
	frame := p.rest[:size:size]
	p.rest = p.rest[aligned(size):]
	return frame
}

func (p *memoryPartition) free() {
	p.index.Close()
	for _, slab := range p.slabs {
		_ = unix.Munmap(slab) // It fails only for what is not a mapping.
	}
	p.slabs, p.rest = nil, nil
}
