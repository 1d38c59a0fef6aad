// Package memory holds the byte budget, and the pools that keep tensors off the garbage collector.
package memory

import (
	"sync"
	"sync/atomic"
)

// Budget counts the bytes that queues, caches and guests hold. It refuses nothing: those who start
// work ask it first, and one piece of work may always run, so that a tight budget is slow but not stuck.
type Budget struct {
	Limit int64
	used  atomic.Int64

	mu       sync.Mutex // keeps whole's counts in step with these
	reserved int64
	whole    atomic.Pointer[Budget]
}

// Charge adds bytes, which may be negative.
func (b *Budget) Charge(bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used.Add(bytes)
	if whole := b.whole.Load(); whole != nil {
		whole.Charge(bytes)
	}
}

// Used is the number of bytes now charged.
func (b *Budget) Used() int64 { return b.used.Load() }

// Fits reports whether that many more bytes stay within the limit, and within that of a budget that b has joined.
func (b *Budget) Fits(bytes int64) bool {
	whole := b.whole.Load()
	return b.used.Load()+bytes <= b.Limit && (whole == nil || whole.Fits(bytes))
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

func (b *Budget) adopt(used, reserved int64) {
	b.Charge(used)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reserved += reserved
}

// Join makes b part of a larger budget. Leave takes all of b's charges out of it again, whether or not
// they were returned.
func (b *Budget) Join(whole *Budget) (leave func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.whole.Store(whole)
	whole.adopt(b.Used(), b.reserved)
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.whole.Store(nil)
		whole.adopt(-b.Used(), -b.reserved)
	}
}
