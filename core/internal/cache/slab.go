package cache

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
)

// A record is the first half of the key; the frame's offset, size and XXH64; and the XXH64 of all those.
// Each number has 8 bytes, little-endian.
const (
	recordSize   = 48
	largestFrame = math.MaxUint32
)

type shortKey [16]byte

// location is where a frame lies.
type location struct {
	slab, size uint32
	offset     int64
	checksum   uint64
}

func recordOf(key shortKey, at location) []byte {
	record := append(make([]byte, 0, recordSize), key[:]...)
	for _, n := range [...]uint64{uint64(at.offset), uint64(at.size), at.checksum} {
		record = binary.LittleEndian.AppendUint64(record, n)
	}
	return binary.LittleEndian.AppendUint64(record, xxhash.Sum64(record))
}

func parseRecord(record *[recordSize]byte) (key shortKey, at location, valid bool) {
	number := func(i int) uint64 { return binary.LittleEndian.Uint64(record[len(key)+8*i:]) }
	at = location{offset: int64(number(0)), size: uint32(number(1)), checksum: number(2)}
	return shortKey(record[:]), at, number(3) == xxhash.Sum64(record[:recordSize-8])
}

// slab is a file of frames, to read from.
type slab struct {
	number uint32
	path   string
	file   *os.File // may be nil

	// Under the partition's mutex.
	own     bool  // written by this partition, which so knows its records
	scanned int64 // bytes of its index
}

func (s *slab) read(frame []byte, at location) (err error) {
	file := s.file
	if file == nil {
		if file, err = os.Open(s.path); err != nil {
			return err
		}
		defer file.Close()
	}
	if _, err := file.ReadAt(frame, at.offset); err != nil {
		return err
	}
	if xxhash.Sum64(frame) != at.checksum {
		return errors.New("a sample fails its checksum")
	}
	return nil
}

func (s *slab) close() {
	if s.file != nil {
		s.file.Close()
	}
}

// slabWriter appends to a slab, which it makes when that is first needed.
type slabWriter struct {
	mu            sync.Mutex
	number        uint32
	frames, index *os.File
	end, indexEnd int64
	// room is the slab's length, and what the folder's usage has been raised by. It pays for the index too.
	room int64
}

func (w *slabWriter) append(p *diskPartition, key shortKey, frame []byte) (location, error) {
	if size := int64(len(frame)) + recordSize; w.end+w.indexEnd+size > w.room {
		if err := w.lengthen(p, size); err != nil {
			return location{}, err
		}
	}
	at := location{slab: w.number, size: uint32(len(frame)), offset: w.end, checksum: xxhash.Sum64(frame)}
	if _, err := w.frames.WriteAt(frame, w.end); err != nil {
		return at, err
	}
	if _, err := w.index.WriteAt(recordOf(key, at), w.indexEnd); err != nil {
		return at, err
	}
	w.end += int64(len(frame))
	w.indexEnd += recordSize
	return at, nil
}

// lengthen makes room for size more bytes, and for as many as have been written, so that the folder's lock is rarely needed.
func (w *slabWriter) lengthen(p *diskPartition, size int64) error {
	const leastStep, mostStep, shareOfLimit = 1 << 20, 256 << 20, 128
	if w.frames != nil && w.removed() {
		w.finish(p.tier)
	}
	needed := w.end + w.indexEnd + size - w.room
	wanted := max(needed, min(max(w.room, leastStep), mostStep, p.tier.limit/shareOfLimit))
	return p.tier.take(p, needed, wanted, func(bytes int64) error {
		if w.frames == nil {
			if err := w.create(p); err != nil {
				return err
			}
		}
		if err := w.frames.Truncate(w.room + bytes); err != nil {
			return err
		}
		w.room += bytes
		return nil
	})
}

func (w *slabWriter) removed() bool {
	_, framesErr := os.Stat(w.frames.Name())
	_, indexErr := os.Stat(w.index.Name())
	return framesErr != nil || indexErr != nil
}

func (w *slabWriter) create(p *diskPartition) error {
	if err := os.MkdirAll(p.dir, 0o777); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(p.dir, labelName), []byte(p.label), 0o666); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	const flags, private = os.O_WRONLY | os.O_CREATE | os.O_EXCL, 0o600
	name := fmt.Sprintf("%016x-%.8s", time.Now().UnixNano(), rand.Text())
	frames, err := os.OpenFile(filepath.Join(p.dir, name+slabSuffix), flags, private)
	if err != nil {
		return err
	}
	index, err := os.OpenFile(filepath.Join(p.dir, name+indexSuffix), flags, private)
	if err != nil {
		return errors.Join(err, frames.Close())
	}
	s := p.addSlab(name)
	s.own = true
	w.number, w.frames, w.index = s.number, frames, index
	return nil
}

// finish gives back the room that was not used. If that fails, a later count puts it right.
func (w *slabWriter) finish(tier *diskTier) {
	if w.frames == nil {
		return
	}
	if !w.removed() && w.frames.Truncate(w.end) == nil {
		_ = updateUsage(tier.dir, func(used int64) int64 { return used - (w.room - w.end - w.indexEnd) })
	}
	w.frames.Close()
	w.index.Close()
	w.frames, w.index, w.end, w.indexEnd, w.room = nil, nil, 0, 0, 0
}
