package memory

import (
	"math/bits"
	"sync"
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

	mu   sync.Mutex
	idle int64
	free [classCount][][]byte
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
	p.mu.Lock()
	// A somewhat larger buffer will do, so that varied sizes do not each keep their own.
	for c := class; c <= class+classesPerDoubling && c < classCount; c++ {
		if last := len(p.free[c]) - 1; last >= 0 {
			buf := p.free[c][last]
			p.free[c][last], p.free[c] = nil, p.free[c][:last]
			p.idle -= int64(cap(buf))
			p.mu.Unlock()
			return buf[:n]
		}
	}
	p.mu.Unlock()
	return make([]byte, n, size)
}

// Free takes back a buffer from Alloc.
func (p *Pool) Free(buf []byte) {
	class, size := classOf(cap(buf))
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle+int64(size) > p.MaxIdle {
		p.drop()
	}
	p.free[class] = append(p.free[class], buf)
	p.idle += int64(size)
}

// Trim lets go of all idle buffers.
func (p *Pool) Trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop()
}

func (p *Pool) drop() {
	clear(p.free[:])
	p.idle = 0
}
