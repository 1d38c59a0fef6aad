package collate

import (
	"fmt"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// smallColumn is the size below which a column is not worth a buffer of the Allocator.
const smallColumn = 4 << 10

// Allocator supplies the memory that batches are delivered in. It is called from many goroutines.
type Allocator interface {
	// Alloc returns n bytes of unspecified content, aligned to 64.
	Alloc(n int) ([]byte, error)
	// Free takes back exactly what one Alloc returned.
	Free(buf []byte)
}

// Buffers is the memory of one batch. Until it is delivered it counts against the budget.
type Buffers struct {
	Allocator Allocator
	Budget    *memory.Budget

	mu      sync.Mutex
	owned   [][]byte
	size    int64
	charged int64
	err     error
}

// Reserve charges the budget ahead of the allocations that the batch is expected to need.
func (b *Buffers) Reserve(bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.chargeUpTo(bytes)
}

// Lacks is by how much a sample of that size exceeds all that is charged for the batch.
func (b *Buffers) Lacks(bytes int64) int64 {
	if bytes < largeItem { // It is not worth the lock.
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return max(bytes-b.charged, 0)
}

func (b *Buffers) chargeUpTo(bytes int64) {
	if bytes > b.charged {
		b.Budget.Charge(bytes - b.charged)
		b.charged = bytes
	}
}

// Alloc returns n bytes. If the Allocator fails it uses the heap, and Err reports that later, which
// spares every kernel an error path.
func (b *Buffers) Alloc(n int) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.size += int64(n)
	b.chargeUpTo(b.size)
	if n < smallColumn {
		return record.NewAligned(n)
	}
	buf, err := b.Allocator.Alloc(n)
	if err != nil {
		b.err = fmt.Errorf("no memory for a batch field of %d bytes: %w", n, err)
		return record.NewAligned(n)
	}
	b.owned = append(b.owned, buf)
	if pool, ok := b.Allocator.(*memory.Pool); ok {
		pool.YieldTo(b.Budget, n)
	}
	return buf[:n:n]
}

// Err is the error of an allocation that failed.
func (b *Buffers) Err() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err
}

// Size is the number of bytes allocated so far.
func (b *Buffers) Size() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.size
}

// Adopt moves the fields that lie elsewhere into the batch's memory, and frees what none uses.
func (b *Buffers) Adopt(s *record.Sample) {
	for i := range s.Fields {
		if v := &s.Fields[i].Value; b.holds(v) {
			v.Shared = false
		} else {
			*v = b.gather(*v)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.owned = slices.DeleteFunc(b.owned, func(buf []byte) bool {
		used := slices.ContainsFunc(s.Fields, func(f record.Field) bool { return uses(f.Value, buf) })
		if !used {
			b.Allocator.Free(buf)
		}
		return !used
	})
}

func (b *Buffers) holds(v *record.Value) bool {
	for i := range v.Items {
		if !b.holds(&v.Items[i]) {
			return false
		}
	}
	return len(v.Data) == 0 || slices.ContainsFunc(b.owned, func(buf []byte) bool { return memory.Within(v.Data, buf) })
}

func uses(v record.Value, buf []byte) bool {
	return memory.Within(v.Data, buf) || slices.ContainsFunc(v.Items, func(item record.Value) bool { return uses(item, buf) })
}

// gather is pack, but leaves a list's large items where they are if that is in the batch's memory.
func (b *Buffers) gather(v record.Value) record.Value {
	stays := func(item record.Value) bool { return len(item.Data) >= largeItem && !item.Shared && b.holds(&item) }
	if !slices.ContainsFunc(v.Items, stays) {
		return b.pack(v)
	}
	v.Items, v.Shared = slices.Clone(v.Items), false
	moved := b.pack(record.NewList(slices.DeleteFunc(slices.Clone(v.Items), stays))).Items
	for i, item := range v.Items {
		if !stays(item) {
			v.Items[i], moved = moved[0], moved[1:]
		}
	}
	return v
}

// pack copies a value, with all the items of a list, into one buffer.
func (b *Buffers) pack(v record.Value) record.Value { return cloneInto(b.Alloc(packedSize(&v)), v) }

// cloneInto copies a value into memory of its packedSize.
func cloneInto(rest []byte, v record.Value) record.Value {
	return v.CloneWith(func(n int) []byte {
		part := rest[:n:n]
		rest = rest[roundUp(n, 8):]
		return part
	})
}

func packedSize(v *record.Value) int {
	size := roundUp(len(v.Data), 8)
	for i := range v.Items {
		size += packedSize(&v.Items[i])
	}
	return size
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

// Deliver takes the batch off the budget: from here on it is the user's.
func (b *Buffers) Deliver() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.Budget.Charge(-b.charged)
	b.charged = 0
}

// Release frees the memory. It may be called again.
func (b *Buffers) Release() {
	b.Deliver()
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, buf := range b.owned {
		b.Allocator.Free(buf)
	}
	b.owned = nil
}
