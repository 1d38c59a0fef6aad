// Package spill keeps decoded blocks within the memory budget, by moving those that do not fit to disk.
// Evicting them would not do: a shuffle reads its blocks in turns, and so would load one for each sample.
package spill

import (
	"errors"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// alignment is that of each slice in a file. As much again follows it, for parsers that read ahead.
const alignment = 64

// Store finds blocks their places.
type Store struct {
	budget       op.Rationed
	log          *slog.Logger
	dir          string
	noted, fails sync.Once
}

// New makes a Store whose files go below cacheDir. A budget that is nil or not op.Rationed holds every block.
func New(budget op.Budget, log *slog.Logger, cacheDir string) *Store {
	rationed, ok := budget.(op.Rationed)
	if !ok {
		rationed = unlimited{budget}
	}
	return &Store{budget: rationed, log: log, dir: filepath.Join(cacheDir, "blocks")}
}

// Budget is never nil.
func (s *Store) Budget() op.Rationed { return s.budget }

type unlimited struct{ budget op.Budget }

func (unlimited) Ration() int64      { return math.MaxInt64 }
func (unlimited) Reserve(int64) bool { return true }

func (u unlimited) Charge(bytes int64) {
	if u.budget != nil {
		u.budget.Charge(bytes)
	}
}

// Slice is a part of a block that may be moved.
type Slice struct {
	bytes   []byte
	repoint func([]byte)
}

// Of describes *s, whose elements must hold no pointers. If it is moved, recycle gets its old memory
// unless it is nil.
func Of[T any](s *[]T, recycle func([]T)) Slice {
	n, size := len(*s), int(unsafe.Sizeof(*new(T)))
	return Slice{unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(*s))), n*size), func(moved []byte) {
		if recycle != nil {
			recycle(*s)
		}
		*s = unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(moved))), n)
	}}
}

// Place is where one block is.
type Place struct {
	budget            op.Rationed
	charged, reserved int64
	mapping           []byte
}

// Keep charges a block of that size to the budget if it fits. Otherwise it points the slices at a copy
// on disk, which is read-only and lasts until Free.
func (s *Store) Keep(size int64, slices ...Slice) *Place {
	p := &Place{budget: s.budget}
	var err error
	if s.budget.Reserve(size) {
		p.reserved = size
	} else if p.mapping, err = s.move(slices); err == nil {
		s.noted.Do(func() { s.log.Debug("blocks that do not fit the memory budget wait on disk", "folder", s.dir) })
		return p
	} else {
		s.fails.Do(func() {
			s.log.Warn("the source's blocks do not fit the memory budget and cannot wait on disk, so it will be exceeded; "+
				"raise tuning.memory, or set CEDAR_CACHE_DIR to a folder with room", "cause", err)
		})
	}
	p.charged = size
	s.budget.Charge(size)
	return p
}

func (s *Store) move(slices []Slice) ([]byte, error) {
	if err := os.MkdirAll(s.dir, 0o777); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(s.dir, "")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// With no name, the file goes with its mapping, however the process ends.
	err = os.Remove(file.Name())
	starts, end := make([]int64, len(slices)), int64(0)
	for i := 0; i < len(slices) && err == nil; i++ {
		_, err = file.WriteAt(slices[i].bytes, end)
		starts[i], end = end, (end+int64(len(slices[i].bytes))+2*alignment-1)&^(alignment-1)
	}
	if err := errors.Join(err, file.Truncate(end+alignment)); err != nil {
		return nil, err
	}
	mapping, err := unix.Mmap(int(file.Fd()), 0, int(end+alignment), unix.PROT_READ, unix.MAP_SHARED)
	for i := 0; i < len(slices) && err == nil; i++ {
		slices[i].repoint(mapping[starts[i]:])
	}
	return mapping, err
}

// OnDisk reports whether the slices were moved.
func (p *Place) OnDisk() bool { return p.mapping != nil }

// Rest hands the pages that have been read back to the system's file cache, so that they no longer count
// as this process's memory. Others may be reading meanwhile.
func (p *Place) Rest() {
	if p.OnDisk() {
		_ = unix.Madvise(p.mapping, unix.MADV_DONTNEED) // It is only advice.
	}
}

// Free gives the place up.
func (p *Place) Free() {
	if p.OnDisk() {
		_ = unix.Munmap(p.mapping) // It fails only for what is not a mapping.
	}
	p.budget.Charge(-p.charged)
	p.budget.Reserve(-p.reserved)
}
