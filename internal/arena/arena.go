// Package arena allocates batch buffers in a file that a client process maps too.
//
// The file is a row of segments, each mapped once by both sides. A buffer keeps its place and its
// pages from one batch to the next, so the steady state makes no system call and no page fault.
package arena

import (
	"fmt"
	"io"
	"math/bits"
	"os"
	"sort"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// firstSegment is only address space. Each later segment doubles the file, so that a client that
// holds a descriptor for each needs few.
const firstSegment = 64 << 20

// Arena is an engine.Allocator whose buffers can be lent to a client. It is safe for concurrent use.
type Arena struct {
	// Credit may be set before the first loan.
	Credit *Credit
	// Eager, if set before the first Alloc, takes another buffer rather than wait for one to be returned.
	Eager bool

	file    *os.File
	base    int64         // where the first segment starts
	maxIdle time.Duration // how long a spare buffer keeps its pages
	patient atomic.Bool

	mu        sync.Mutex
	segments  []*segment
	size      int64                // of all segments
	classes   [bits.UintSize]class // by the power of two of the buffers' size
	lent      map[int64]*buffer    // by offset
	collected int64                // the bytes of loans past steadyLoans
	trimmer   *time.Timer          // nil while no spare buffer has pages
}

type segment struct {
	offset  int64
	data    []byte
	used    int
	buffers []*buffer // in order of address
}

// A buffer's size is a power of two. Pages that were never written to cost nothing.
type buffer struct {
	Place
	data      []byte
	owned     bool // by the engine, between Alloc and Free
	loans     int
	idleSince time.Time
}

type class struct {
	warm    []*buffer // spare with pages, oldest first
	cold    []*buffer // spare without
	lent    int
	settled chan struct{} // if not nil, closed when warm next grows
}

// Place says where a buffer is. Offsets count from the start of the file.
type Place struct {
	SegmentOffset, SegmentSize int64
	Offset, Size               int64
}

// New makes an Arena in the part of a file from its present position on, which must be unused and
// aligned to a page. A client that reconnects keeps its batches by giving each engine another part.
func New(file *os.File) *Arena {
	base, _ := file.Seek(0, io.SeekCurrent) // What cannot seek cannot be mapped either.
	return &Arena{file: file, base: base, maxIdle: 2 * time.Second, lent: map[int64]*buffer{}}
}

// Alloc returns n bytes, aligned to a page, with any content.
func (a *Arena) Alloc(n int) ([]byte, error) {
	power := bits.Len(uint(max(n, os.Getpagesize()) - 1))
	a.mu.Lock()
	defer a.mu.Unlock()
	c := &a.classes[power]
	a.awaitReturn(c, n)
	b := pop(&c.warm)
	if b == nil {
		b = pop(&c.cold)
	}
	if b == nil {
		var err error
		if b, err = a.carve(1 << power); err != nil {
			return nil, fmt.Errorf("cannot map %d more bytes for batches; is `ulimit -v` or `ulimit -f` set? %w", n, err)
		}
	}
	b.owned = true
	return b.data[:n:n], nil
}

// pop takes the newest, so that buffers beyond the steady need stay idle and are trimmed.
func pop(stack *[]*buffer) *buffer {
	last := len(*stack) - 1
	if last < 0 {
		return nil
	}
	b := (*stack)[last]
	*stack = (*stack)[:last]
	return b
}

func (a *Arena) carve(size int) (*buffer, error) {
	for _, s := range a.segments {
		if len(s.data)-s.used >= size {
			place := Place{s.offset, int64(len(s.data)), s.offset + int64(s.used), int64(size)}
			b := &buffer{Place: place, data: s.data[s.used : s.used+size]}
			s.used, s.buffers = s.used+size, append(s.buffers, b)
			return b, nil
		}
	}
	offset, length := a.base+a.size, max(firstSegment, a.size, int64(size))
	info, err := a.file.Stat()
	if err == nil && info.Size() < offset+length {
		err = a.file.Truncate(offset + length)
	}
	if err != nil {
		return nil, err
	}
	data, err := unix.Mmap(int(a.file.Fd()), offset, int(length), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	a.segments = append(a.segments, &segment{offset: offset, data: data})
	a.size += length
	return a.carve(size)
}

// Free ends the engine's use of a buffer. It is reused once the client has returned it too.
func (a *Arena) Free(data []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if b := a.find(data); b != nil && b.owned {
		b.owned = false
		a.settle(b)
	}
}

func (a *Arena) settle(b *buffer) {
	if b.owned || b.loans > 0 {
		return
	}
	b.idleSince = time.Now()
	c := a.classOf(b)
	c.warm = append(c.warm, b)
	if c.settled != nil {
		close(c.settled)
		c.settled = nil
	}
	if a.trimmer == nil {
		a.trimmer = time.AfterFunc(a.maxIdle, a.trim)
	}
}

func (a *Arena) classOf(b *buffer) *class { return &a.classes[bits.Len(uint(b.Size-1))] }

func (a *Arena) find(data []byte) *buffer {
	for _, s := range a.segments {
		if at := address(data) - address(s.data); at < uintptr(s.used) {
			offset := s.offset + int64(at)
			return s.buffers[sort.Search(len(s.buffers), func(i int) bool { return s.buffers[i].Offset > offset })-1]
		}
	}
	return nil
}

func address(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }
