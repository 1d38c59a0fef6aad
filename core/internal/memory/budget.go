// Package memory holds the byte budget, and the pools that keep tensors off the garbage collector.
package memory

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"
)

// Budget counts the bytes that samples, queues, caches and guests hold. Those who start work ask it first,
// and large pieces of work wait for room. One may always run, so that a tight budget is slow but not stuck.
type Budget struct {
	Limit int64
	// Capacity is the most that the machine could give at all, or 0 if that is not known.
	Capacity int64

	// Each budget counts only its own charges, so that loaders do not contend for one counter.
	used  atomic.Int64
	whole atomic.Pointer[Budget]
	parts atomic.Pointer[[]*Budget]

	mu       sync.Mutex // keeps whole's ration in step with this one
	reserved int64

	queue waitQueue
}

// Charge adds bytes, which may be negative. It never waits.
func (b *Budget) Charge(bytes int64) {
	b.used.Add(bytes)
	if bytes < 0 {
		b.Wake()
	}
}

// Used is the number of bytes now charged, to b and to the budgets that have joined it.
func (b *Budget) Used() int64 {
	used := b.used.Load()
	for _, part := range b.members() {
		used += part.used.Load()
	}
	return used
}

func (b *Budget) members() []*Budget {
	if parts := b.parts.Load(); parts != nil {
		return *parts
	}
	return nil
}

func (b *Budget) root() *Budget {
	if whole := b.whole.Load(); whole != nil {
		return whole
	}
	return b
}

// hasRoom leaves a part of the budget to what nobody charges: the program, Go's runtime, small objects and garbage.
func (b *Budget) hasRoom(bytes int64) bool {
	const usual = 80 << 20
	uncharged := min(max(b.Limit/8, usual), b.Limit/4)
	return b.Used()+bytes <= b.Limit-uncharged
}

// Fits reports whether there is room for that many more bytes, here and in a budget that b has joined.
func (b *Budget) Fits(bytes int64) bool {
	whole := b.whole.Load()
	return b.hasRoom(bytes) && (whole == nil || whole.hasRoom(bytes))
}

// Possible returns an error, which goes on from "it needs", if the machine could not hold that many bytes.
func (b *Budget) Possible(bytes float64) error {
	if b.Capacity == 0 || bytes <= float64(b.Capacity) {
		return nil
	}
	const most = 1 << 63
	return fmt.Errorf("%s of memory, but the machine has only %s to give", humanize.IBytes(uint64(min(bytes, most))), humanize.IBytes(uint64(b.Capacity)))
}

// Ration is the part that sources may hold: a quarter, beside the cache's half and the work in flight.
func (b *Budget) Ration() int64 { return b.Limit / 4 }

// Reserve implements op.Rationed. The bytes must also fit the ration of a budget that b has joined.
func (b *Budget) Reserve(bytes int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if whole := b.whole.Load(); bytes > 0 && b.reserved+bytes > b.Ration() || whole != nil && !whole.Reserve(bytes) {
		return false
	}
	b.reserved += bytes
	return true
}

// Join makes b part of a larger budget, which is part of no other. Leave takes all of b's charges out of
// it again, whether or not they were returned.
func (b *Budget) Join(whole *Budget) (leave func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	whole.mu.Lock()
	defer whole.mu.Unlock()
	b.whole.Store(whole)
	whole.parts.Store(new(append(slices.Clone(whole.members()), b)))
	whole.reserved += b.reserved
	return func() { b.leave(whole) }
}

func (b *Budget) leave(whole *Budget) {
	defer whole.Wake()
	b.mu.Lock()
	defer b.mu.Unlock()
	whole.mu.Lock()
	defer whole.mu.Unlock()
	b.whole.Store(nil)
	whole.parts.Store(new(slices.DeleteFunc(slices.Clone(whole.members()), func(part *Budget) bool { return part == b })))
	whole.reserved -= b.reserved
}
