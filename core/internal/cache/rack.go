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

// rack keeps the frames of one cache point in mappings of its own, since gigabytes on the Go heap would
// let as much garbage pile up before a collection. Ristretto is the index. It does not decide admission:
// its own policy evicts, and its count of the remaining room lags.
type rack struct {
	tier   *Memory
	name   string
	index  *ristretto.Cache[[]byte, []byte]
	claims claims
	// reread is set while some sample will be read again, and contested while two readers may want one at once.
	reread, contested atomic.Bool

	readers   map[*Store]Reader
	idleSince time.Time
	used      int64
	slabs     [][]byte
	rest      []byte
}

func newRack(tier *Memory, name string) (*rack, error) {
	index, err := ristretto.NewCache(&ristretto.Config[[]byte, []byte]{
		NumCounters: 1024, MaxCost: 1 << 62, BufferItems: 64, IgnoreInternalCost: true,
		KeyToHash: func(key []byte) (uint64, uint64) {
			return binary.LittleEndian.Uint64(key), binary.LittleEndian.Uint64(key[8:])
		},
	})
	if err != nil {
		return nil, err
	}
	return &rack{tier: tier, name: name, index: index, readers: map[*Store]Reader{}}, nil
}

// review follows a change of readers.
func (r *rack) review() {
	reread := false
	for s, reader := range r.readers {
		reread = reread || !reader.Once
		for other, second := range r.readers {
			reread = reread || (s != other && reader.overlaps(second))
		}
	}
	r.reread.Store(reread)
	r.contested.Store(reread && len(r.readers) > 1)
}

func (r *rack) hasRoom() bool { return r != nil && r.reread.Load() && !r.tier.full.Load() }

func (r *rack) get(key Key) []byte {
	if r == nil {
		return nil
	}
	frame, _ := r.index.Get(key[:])
	return frame
}

// put keeps the size bytes that fill writes, and returns them, or nil if there is no room.
func (r *rack) put(key Key, size int, fill func([]byte)) []byte {
	if !r.hasRoom() {
		return nil
	}
	frame := r.tier.reserve(r, size)
	if frame == nil {
		return nil
	}
	fill(frame)
	// Set drops the entry when its queue is full, and the room is already spent.
	for !r.index.Set(key[:], frame, 1) {
		r.index.Wait()
	}
	return frame
}

func aligned(size int) int { return (size + record.FrameAlign - 1) &^ (record.FrameAlign - 1) }

func (r *rack) carve(size int) []byte {
	if aligned(size) > len(r.rest) {
		slab, err := unix.Mmap(-1, 0, max(aligned(size), slabSize), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			return nil
		}
		preferHugePages(slab)
		r.slabs, r.rest = append(r.slabs, slab), slab
	}
	frame := r.rest[:size:size]
	r.rest = r.rest[aligned(size):]
	return frame
}

func (r *rack) free() {
	r.index.Close()
	for _, slab := range r.slabs {
		_ = unix.Munmap(slab) // It fails only for what is not a mapping.
	}
	r.slabs, r.rest = nil, nil
}
