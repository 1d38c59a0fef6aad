package cache

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// writersAtOnce is how many slabs a partition appends to. A file takes only one write at a time.
	writersAtOnce = 8
	// keptOpen is how many of a partition's slabs stay open. The others are opened for each read.
	keptOpen = 128
)

// diskPartition is the folder of one cache point. Its methods do nothing if it is nil.
type diskPartition struct {
	tier        *diskTier
	name, label string
	dir         string

	index   table[shortKey, location]
	slabs   atomic.Pointer[[]*slab] // by number; only appended to
	writers [writersAtOnce]slabWriter
	// writing has the keys that are being put. Two epochs in work may compute the same sample at once.
	writing         sync.Map
	preferred, full atomic.Bool

	mu       sync.Mutex
	byName   map[string]*slab
	nextScan atomic.Int64 // in nanoseconds since the tier was opened
}

func openDiskPartition(tier *diskTier, name, label string) *diskPartition {
	p := &diskPartition{tier: tier, name: name, label: label, dir: filepath.Join(tier.root, name), byName: map[string]*slab{}}
	p.slabs.Store(new([]*slab))
	now := time.Now()
	_ = os.Chtimes(filepath.Join(p.dir, labelName), now, now) // A new partition has no label yet.
	p.scan()
	p.nextScan.Store(0)
	return p
}

func (p *diskPartition) hasRoom() bool { return p != nil && !p.full.Load() && p.tier.hasRoom() }

// limit is the folder's size at which the partition stops growing.
func (p *diskPartition) limit() int64 {
	if p.preferred.Load() {
		return p.tier.limit
	}
	return p.tier.limit - p.tier.aside.Load()
}

func (p *diskPartition) find(key Key) (at location, found bool) {
	if p == nil {
		return at, false
	}
	return p.index.get(key[0], shortKey(key[:]))
}

func (p *diskPartition) get(key Key, alloc func(int) []byte) []byte {
	at, found := p.find(key)
	if !found && p != nil && p.scanIfDue() {
		at, found = p.find(key)
	}
	if !found {
		return nil
	}
	s, frame := (*p.slabs.Load())[at.slab], alloc(int(at.size))
	err := s.read(frame, at)
	if err == nil {
		return frame
	}
	if p.index.remove(key[0], shortKey(key[:])) {
		p.tier.countEntries(-1)
	}
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrClosed) {
		p.tier.warnOnce.Do(func() {
			p.tier.log.Warn("a cache file is damaged, so some samples are computed again", "file", s.path, "error", err)
		})
	}
	return nil
}

// scanIfDue looks for what other processes have added, in a small share of one worker's time.
func (p *diskPartition) scanIfDue() bool {
	if int64(time.Since(p.tier.opened)) < p.nextScan.Load() || !p.mu.TryLock() {
		return false
	}
	defer p.mu.Unlock()
	const share = 50
	start := time.Now()
	p.scan()
	took := time.Since(start)
	p.nextScan.Store(int64(time.Since(p.tier.opened) + min(share*took, time.Second+took)))
	return true
}

// scan reads the records that it has not seen. What cannot be read only costs hits.
func (p *diskPartition) scan() {
	files, err := os.ReadDir(p.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return
	}
	present := map[string]bool{}
	for _, file := range files {
		name, isIndex := strings.CutSuffix(file.Name(), indexSuffix)
		if !isIndex {
			continue
		}
		present[name] = true
		s := p.byName[name]
		if s == nil {
			s = p.addSlab(name)
		}
		if s.own {
			continue
		}
		if info, err := file.Info(); err == nil && info.Size() >= s.scanned+recordSize {
			p.readRecords(s, filepath.Join(p.dir, file.Name()))
		}
	}
	for name, s := range p.byName {
		if !present[name] {
			s.close() // An open file would keep its room on the disk.
			delete(p.byName, name)
		}
	}
}

func (p *diskPartition) addSlab(name string) *slab {
	slabs := *p.slabs.Load()
	s := &slab{number: uint32(len(slabs)), path: filepath.Join(p.dir, name+slabSuffix)}
	if len(p.byName) < keptOpen {
		s.file, _ = os.Open(s.path) // Then each read tries.
	}
	p.byName[name] = s
	p.slabs.Store(new(append(slabs, s)))
	return s
}

func (p *diskPartition) readRecords(s *slab, path string) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	const most, bufferSize = 1 << 62, 64 << 10
	records := bufio.NewReaderSize(io.NewSectionReader(file, s.scanned, most), bufferSize)
	var record [recordSize]byte
	for p.tier.entries.Load() < p.tier.mostEntries {
		if _, err := io.ReadFull(records, record[:]); err != nil {
			return
		}
		s.scanned += recordSize
		if key, at, valid := parseRecord(&record); valid && int64(at.size) <= p.tier.limit {
			at.slab = s.number
			p.note(key, at)
		}
	}
}

func (p *diskPartition) note(key shortKey, at location) {
	if p.index.set(key[0], key, at) {
		p.tier.countEntries(1)
	}
}

func (p *diskPartition) put(key Key, frame []byte) {
	if _, found := p.find(key); found || int64(len(frame)) > largestFrame {
		return
	}
	if _, busy := p.writing.LoadOrStore(key, nil); busy {
		return
	}
	defer p.writing.Delete(key)
	if _, found := p.find(key); found { // Another worker may have finished since the first look.
		return
	}
	w := p.lockWriter(key)
	defer w.mu.Unlock()
	at, err := w.append(p, shortKey(key[:]), frame)
	switch {
	case errors.Is(err, errFull):
		p.full.Store(true)
	case err != nil:
		p.tier.failedToWrite(err)
	default:
		p.note(shortKey(key[:]), at)
	}
}

// lockWriter takes the first that is free, so that a slow loader makes few slabs.
func (p *diskPartition) lockWriter(key Key) *slabWriter {
	for i := range p.writers {
		if p.writers[i].mu.TryLock() {
			return &p.writers[i]
		}
	}
	w := &p.writers[key[0]%writersAtOnce]
	w.mu.Lock()
	return w
}

func (p *diskPartition) close() {
	for i := range p.writers {
		w := &p.writers[i]
		w.mu.Lock()
		w.finish(p.tier)
		w.mu.Unlock()
	}
	for _, s := range *p.slabs.Load() {
		s.close()
	}
}
