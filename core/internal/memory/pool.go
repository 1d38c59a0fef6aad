package memory

import (
	"math/bits"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Sizes are rounded up to one of four classes per doubling, which wastes at most a fifth.
const (
	smallestShift      = 12
	classesPerDoubling = 4
	classCount         = (48 - smallestShift) * classesPerDoubling
)

// Pool reuses buffers. Unlike sync.Pool it keeps them across collections, and bounds what lies idle.
type Pool struct {
	MaxIdle int64

	idle atomic.Int64
	free [classCount]freeList
}

// freeList is the idle buffers of one class. Each has a lock and a cache line of its own.
type freeList struct {
	mu      sync.Mutex
	buffers [][]byte
	count   atomic.Int64 // lets others pass an empty list without its lock
	_       [24]byte
}

func (l *freeList) push(buf []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.buffers = append(l.buffers, buf)
	l.count.Add(1)
}

func (l *freeList) pop() []byte {
	if l.count.Load() == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	last := len(l.buffers) - 1
	if last < 0 {
		return nil
	}
	buf := l.buffers[last]
	l.buffers[last], l.buffers = nil, l.buffers[:last]
	l.count.Add(-1)
	return buf
}

func classOf(n int) (class, size int) {
	if n <= 1<<smallestShift {
		return 0, 1 << smallestShift
	}
	shift := bits.Len(uint(n-1)) - 1
	step := 1 << shift / classesPerDoubling
	steps := (n - 1<<shift + step - 1) / step
	return (shift-smallestShift)*classesPerDoubling + steps, 1<<shift + steps*step
}

// Alloc returns n bytes of unspecified content. It never fails; the error is for the Allocator interface.
func (p *Pool) Alloc(n int) ([]byte, error) { return p.get(n), nil }

func (p *Pool) get(n int) []byte {
	class, size := classOf(n)
	// A somewhat larger buffer will do, so that varied sizes do not each keep their own.
	for c := class; c <= class+classesPerDoubling && c < classCount; c++ {
		if buf := p.free[c].pop(); buf != nil {
			p.idle.Add(-int64(cap(buf)))
			return buf[:n]
		}
	}
	return make([]byte, n, size)
}

// Free takes back a buffer from Alloc.
func (p *Pool) Free(buf []byte) {
	class, size := classOf(cap(buf))
	if p.idle.Add(int64(size)) > p.MaxIdle {
		p.Trim()
	}
	p.free[class].push(buf)
}

// YieldTo lets go of the idle buffers if the budget has no room for them. Call it after taking size bytes.
func (p *Pool) YieldTo(budget *Budget, size int) {
	// A few small ones stay even so, or a full budget would leave every allocation to the collector.
	if idle := p.idle.Load(); (size >= large || idle > p.MaxIdle/4) && !budget.Fits(idle) {
		p.Trim()
	}
}

// Trim lets go of all idle buffers.
func (p *Pool) Trim() {
	for class := range p.free {
		list := &p.free[class]
		for range list.count.Load() {
			buf := list.pop()
			p.idle.Add(-int64(cap(buf)))
			discardPages(buf[:cap(buf)])
		}
	}
}

// discardPages gives a large buffer's memory back to the system, which the collector would do only much later.
func discardPages(buf []byte) {
	if len(buf) < large {
		return
	}
	page := uintptr(os.Getpagesize())
	buf = buf[-address(buf)%page:]
	_ = unix.Madvise(buf[:uintptr(len(buf))/page*page], unix.MADV_DONTNEED) // Otherwise the collector does it.
}
