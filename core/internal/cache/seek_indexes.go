package cache

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// SeekIndexes returns the part of the store that holds indexes with this fingerprint. Data tells one dataset from others, as in
// MemoryView. Cached samples leave the indexes setAside bytes in each tier, which they would otherwise fill before most
// files have had their first decode.
func (s *Store) SeekIndexes(fingerprint, data, label string, setAside int64) op.SeekIndexes {
	v := s.MemoryView(nil, fingerprint+data)
	if v.inMemory != nil {
		s.memory.setAside(v.inMemory, setAside)
	}
	if s.disk != nil {
		v.onDisk = s.disk.partition(fingerprint, label)
		s.disk.setAside(v.onDisk, setAside)
	}
	return seekIndexes{v}
}

type seekIndexes struct{ view *View }

func longKey(short [16]byte) (key Key) {
	copy(key[:], short[:])
	return key
}

func (s seekIndexes) Get(key [16]byte) []byte {
	index := s.view.find(longKey(key), record.NewAligned)
	if index != nil {
		s.view.indexHits.Add(1)
	}
	return index
}

func (s seekIndexes) HasRoom() bool { return s.view.HasRoom() }

func (s seekIndexes) Put(key [16]byte, index []byte) {
	s.view.inMemory.put(longKey(key), len(index), func(dst []byte) { copy(dst, index) })
	if s.view.onDisk.hasRoom() {
		s.view.onDisk.put(longKey(key), index)
	}
}
