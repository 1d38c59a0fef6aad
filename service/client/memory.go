package client

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/service/internal/protocol"
)

// windowSize is only address space in a sparse file.
const windowSize = 1 << 42

// memory is the file that batches lie in. Each job gets a window of its own in it, so that a new job never
// touches a batch that the trainer holds from an earlier one, and the trainer's maps stay good. It is
// safe for concurrent use.
type memory struct {
	file *os.File // nil if there is none

	mu       sync.Mutex
	window   int64              // the start of the present one
	giveBack func(offset int64) // to the job that has that window; nil if there is none
	held     map[int64]loan     // by offset
}

type loan struct {
	size  int64
	count int
}

func newMemory(file *os.File) *memory { return &memory{file: file, held: map[int64]loan{}} }

// nextWindow returns a descriptor whose position is the start of the window for the next job, or nil. The
// file is grown here, since two jobs that both did so could shrink it.
func (m *memory) nextWindow() *os.File {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.file == nil || m.file.Truncate(m.window+windowSize) != nil {
		return nil
	}
	return reopenAt(m.file, m.window)
}

// lender names the job that has the window.
func (m *memory) lender(giveBack func(offset int64)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.giveBack = giveBack
}

// abandon ends the present window. A process that was killed has not freed its pages, so this does, in
// all windows but for what is held.
func (m *memory) abandon() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.giveBack = nil; m.file == nil {
		return
	}
	m.window += windowSize
	start := int64(0)
	for _, offset := range slices.Sorted(maps.Keys(m.held)) {
		dropPages(m.file, start, offset-start)
		start = offset + m.held[offset].size
	}
	dropPages(m.file, start, m.window-start)
}

func (m *memory) hold(batch protocol.BatchView) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, field := range batch.Shared {
		m.held[field.Offset] = loan{field.Size, m.held[field.Offset].count + 1}
	}
}

// forget undoes hold.
func (m *memory) forget(batch protocol.BatchView) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, field := range batch.Shared {
		m.endLoan(field.Offset)
	}
}

func (m *memory) endLoan(offset int64) loan {
	l := m.held[offset]
	if l.count--; l.count > 0 {
		m.held[offset] = l
	} else {
		delete(m.held, offset)
	}
	return l
}

// release ends one loan.
func (m *memory) release(offset int64) error {
	m.mu.Lock()
	l, giveBack, current := m.endLoan(offset), m.giveBack, offset >= m.window
	m.mu.Unlock()
	switch {
	case l.count < 0:
		return fmt.Errorf("no buffer is lent at offset %d", offset)
	case current && giveBack != nil:
		giveBack(offset)
	case l.count == 0:
		dropPages(m.file, offset, l.size)
	}
	return nil
}
