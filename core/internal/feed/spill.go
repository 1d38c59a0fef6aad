package feed

import (
	"errors"
	"log/slog"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// alignment is that of each buffer in a file. As much again follows it, for parsers that read ahead.
const alignment = 64

// spill keeps segments within the budget, by moving those that do not fit to disk. Dropping them would
// not do: a shuffle reads its segments in turns, and so would load one for each sample.
type spill struct {
	budget       op.Rationed
	dir          string
	log          *slog.Logger
	noted, fails sync.Once
}

// place is where one segment is.
type place struct {
	budget   op.Rationed
	size     int64
	reserved bool
	mapping  []byte // nil if it is in memory
}

// keep charges a segment to the budget if it fits, and otherwise points it at a copy on disk.
func (s *spill) keep(data op.Segment) place {
	p := place{budget: s.budget, size: data.Size()}
	p.reserved = s.budget.Reserve(p.size)
	if !p.reserved {
		p.mapping = s.tryMove(data.Buffers())
	}
	if p.mapping == nil {
		s.budget.Charge(p.size)
	}
	return p
}

func (s *spill) tryMove(buffers []op.Buffer) []byte {
	if len(buffers) == 0 {
		return nil
	}
	mapping, err := s.move(buffers)
	if err != nil {
		s.fails.Do(func() {
			s.log.Warn("the source's segments do not fit the memory budget and cannot wait on disk, so it will be exceeded; "+
				"raise tuning.memory, or set CEDAR_CACHE_DIR to a folder with room", "cause", err)
		})
		return nil
	}
	s.noted.Do(func() { s.log.Debug("segments that do not fit the memory budget wait on disk", "folder", s.dir) })
	return mapping
}

func (s *spill) move(buffers []op.Buffer) ([]byte, error) {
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
	starts, end := make([]int64, len(buffers)), int64(0)
	for i := 0; i < len(buffers) && err == nil; i++ {
		_, err = file.WriteAt(buffers[i].Data, end)
		starts[i], end = end, (end+int64(len(buffers[i].Data))+2*alignment-1)&^(alignment-1)
	}
	if err := errors.Join(err, file.Truncate(end+alignment)); err != nil {
		return nil, err
	}
	mapping, err := unix.Mmap(int(file.Fd()), 0, int(end+alignment), unix.PROT_READ, unix.MAP_SHARED)
	for i := 0; i < len(buffers) && err == nil; i++ {
		buffers[i].Move(mapping[starts[i]:])
	}
	return mapping, err
}

// rest hands the pages that have been read back to the system's file cache, so that they stop counting
// as this process's memory. Others may be reading meanwhile.
func (p place) rest() {
	if p.mapping != nil {
		_ = unix.Madvise(p.mapping, unix.MADV_DONTNEED) // It is only advice.
	}
}

func (p place) free(data op.Segment) {
	if p.mapping != nil {
		_ = unix.Munmap(p.mapping) // It fails only for what is not a mapping.
		return
	}
	data.Release()
	p.budget.Charge(-p.size)
	if p.reserved {
		p.budget.Reserve(-p.size)
	}
}
