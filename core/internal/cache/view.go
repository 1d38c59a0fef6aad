package cache

import (
	"context"
	"crypto/sha256"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Key names one result. The zero Key is that of a sample which cannot be cached.
type Key [sha256.Size]byte

// View is the part of a store that holds one cache point of one pipeline.
type View struct {
	*Store
	dataset     op.Versioned
	fingerprint string
	inMemory    *memoryPartition // nil without that tier, like onDisk
	onDisk      *diskPartition
	known       keyReader // empty unless RememberKeys has been called
}

// View returns the results of the steps with this fingerprint. The label describes them in a listing.
func (s *Store) View(dataset op.Versioned, fingerprint, label string) *View {
	v := s.MemoryView(dataset, fingerprint)
	if s.disk != nil {
		v.onDisk = s.disk.partition(fingerprint, label)
	}
	return v
}

// MemoryView is View for large results of which each use reads only a part. The disk tier would read them whole.
func (s *Store) MemoryView(dataset op.Versioned, fingerprint string) *View {
	v := &View{Store: s, dataset: dataset, fingerprint: fingerprint}
	if s.memory != nil {
		// Other data gets another partition, so that it can be freed by itself.
		if described, ok := dataset.(op.Dataset); ok {
			fingerprint += described.Info().Fingerprint
		}
		var err error
		if v.inMemory, err = s.memory.join(s, fingerprint); err != nil {
			s.log.Warn("running without the memory cache", "error", err)
		}
	}
	return v
}

// RememberKeys makes the view ask for a cached sample's version only once. It is for a loader, and not for what
// outlives one. Place must tell the data from all other data.
func (v *View) RememberKeys(place string) {
	if v.reader.Once {
		return
	}
	j := job{v.fingerprint, place, v.reader.Seed, v.reader.World}
	v.mu.Lock()
	defer v.mu.Unlock()
	if _, joined := v.joined[j]; !joined {
		v.joined[j] = v.jobs.join(j, v.reader.Rank)
	}
	v.known = v.joined[j]
}

// Key names the result for a sample. That is the sample as it is now, unless its key is remembered.
func (v *View) Key(ctx context.Context, index int64) Key {
	if v.known.knownKeys == nil {
		return v.currentKey(ctx, index)
	}
	// A result that has yet to be computed must not get the key of an earlier version.
	if key, known := v.known.get(index); known && v.Has(key) {
		return key
	}
	joins := v.known.joins.Load()
	key := v.currentKey(ctx, index)
	if key != (Key{}) && (v.HasRoom() || v.Has(key)) {
		v.known.keys.set(uint8(index), index, knownKey{key, joins})
	}
	return key
}

// Has reports whether a result is cached. It counts no hit, and reads nothing.
func (v *View) Has(key Key) bool {
	_, onDisk := v.onDisk.find(key)
	return onDisk || v.inMemory.get(key) != nil
}

func (v *View) currentKey(ctx context.Context, index int64) Key {
	version, err := v.dataset.Version(ctx, index)
	if err != nil {
		return Key{} // The read that follows reports the fault.
	}
	return sha256.Sum256([]byte(v.fingerprint + version))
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
	if frame := v.inMemory.get(key); frame != nil {
		return frame
	}
	frame := v.onDisk.get(key, alloc)
	if frame != nil {
		v.inMemory.put(key, len(frame), func(dst []byte) { copy(dst, frame) })
	}
	return frame
}

// HasRoom reports whether a new result would be kept.
func (v *View) HasRoom() bool { return v.inMemory.hasRoom() || v.onDisk.hasRoom() }

// MemoryRoom is the size of the largest result that the memory tier may still take.
func (v *View) MemoryRoom() int64 {
	if v.memory == nil {
		return 0
	}
	return v.memory.room()
}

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
	frame := v.inMemory.put(key, size, func(dst []byte) { record.EncodeFrame(dst, entries) })
	if !v.onDisk.hasRoom() {
		return
	}
	if frame == nil {
		frame = alloc(size)
		record.EncodeFrame(frame, entries)
	}
	v.onDisk.put(key, frame)
}
