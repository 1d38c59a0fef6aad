package memory

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Small allocations share a block, so that they cost no lock.
const (
	smallLimit = 16 << 10
	blockSize  = 128 << 10
)

// large is the size from which a buffer is worth a system call.
const large = 1 << 20

// Arena hands out pooled memory to one goroutine, and takes it back without being told what is free,
// so that no operator can leak a buffer or free one twice.
type Arena struct {
	Pool   *Pool
	Budget *Budget
	// Due, if not nil, says whether the task's batch is the next to be delivered. Only then may it exceed the
	// budget, or finished batches would pile up one by one.
	Due *atomic.Bool

	ticket    *ticket
	reserved  int64 // charged, and not yet allocated
	buffers   [][]byte
	rest      []byte // of the newest block
	held      int64
	peak      int64
	addresses []uintptr
}

// Alloc returns n bytes of unspecified content.
func (a *Arena) Alloc(n int) []byte {
	if n > smallLimit {
		return a.take(n)[:n:n]
	}
	size := (n + 15) &^ 15
	if size > len(a.rest) {
		a.rest = a.take(blockSize)
	}
	buf := a.rest[:n:n]
	a.rest = a.rest[size:]
	return buf
}

func (a *Arena) take(n int) []byte {
	buf := a.Pool.get(n)
	a.buffers = append(a.buffers, buf)
	size := int64(cap(buf))
	covered := min(size, a.reserved)
	a.reserved -= covered
	a.held += size
	a.peak = max(a.peak, a.held)
	a.Budget.Charge(size - covered)
	a.Pool.YieldTo(a.Budget, n)
	return buf
}

// Reserve does what op.Chunk's promises. If it has to wait, it does so inside a call of block.
func (a *Arena) Reserve(ctx context.Context, bytes int64, block func(wait func())) error {
	if bytes <= a.reserved {
		return nil
	}
	if err := a.Budget.Possible(float64(bytes)); err != nil {
		return op.Fatal(fmt.Errorf("it needs %w; make the step's input or its result smaller", err))
	}
	if a.ticket == nil {
		a.ticket = a.Budget.enter(a.Due)
	}
	if err := a.ticket.ask(ctx, bytes-a.reserved, block); err != nil {
		return op.Fatal(err)
	}
	a.reserved = bytes
	return nil
}

// EndStep returns what was reserved and not allocated.
func (a *Arena) EndStep() {
	if a.reserved > 0 {
		a.Budget.Charge(-a.reserved)
		a.reserved = 0
	}
}

// endTask lets the next task be the one that may exceed the budget.
func (a *Arena) endTask() {
	a.EndStep()
	if a.ticket != nil {
		a.ticket.leave()
		a.ticket = nil
	}
}

// Sweep frees the buffers that no live item points into.
func (a *Arena) Sweep(lists ...[]op.Item) {
	if len(a.buffers) < 2 {
		return
	}
	a.addresses = a.addresses[:0]
	for _, items := range lists {
		for i := range items {
			if !items[i].Live() {
				continue
			}
			for j := range items[i].Fields {
				a.mark(&items[i].Fields[j].Value)
			}
		}
	}
	a.addresses = append(a.addresses, address(a.rest))
	slices.Sort(a.addresses)
	a.buffers = slices.DeleteFunc(a.buffers, func(buf []byte) bool {
		i, _ := slices.BinarySearch(a.addresses, address(buf))
		if i < len(a.addresses) && a.addresses[i] < address(buf)+uintptr(cap(buf)) {
			return false
		}
		a.free(buf)
		return true
	})
}

func (a *Arena) mark(v *record.Value) {
	if len(v.Data) > 0 {
		a.addresses = append(a.addresses, address(v.Data))
	}
	for i := range v.Items {
		a.mark(&v.Items[i])
	}
}

// Reset frees everything, and returns the most that was held at once since the last Reset.
func (a *Arena) Reset() (peak int64) {
	for _, buf := range a.buffers {
		a.free(buf)
	}
	clear(a.buffers)
	a.endTask()
	peak, a.peak, a.buffers, a.rest = a.peak, 0, a.buffers[:0], nil
	return peak
}

// Move returns an arena that holds all of a's memory, and leaves a empty.
func (a *Arena) Move() *Arena {
	a.endTask()
	return a.split()
}

// Split is Move for a task that goes on, and so keeps its turn at the budget. Its peak starts again.
func (a *Arena) Split() *Arena {
	a.EndStep()
	a.peak = 0
	return a.split()
}

func (a *Arena) split() *Arena {
	moved := &Arena{Pool: a.Pool, Budget: a.Budget, buffers: a.buffers, held: a.held, peak: a.held}
	a.buffers, a.rest, a.held = nil, nil, 0
	return moved
}

func (a *Arena) free(buf []byte) {
	a.Pool.Free(buf)
	a.held -= int64(cap(buf))
	a.Budget.Charge(-int64(cap(buf)))
}

func address(buf []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(buf))) }

// Within reports whether part starts inside whole.
func Within(part, whole []byte) bool {
	return len(part) > 0 && address(part)-address(whole) < uintptr(len(whole))
}
