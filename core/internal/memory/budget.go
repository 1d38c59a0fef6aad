// Package memory holds the byte budget, and the pools that keep tensors off the garbage collector.
package memory

import "sync/atomic"

// Budget counts the bytes that queues, caches and guests hold. It refuses nothing: those who start
// work ask it first, and one piece of work may always run, so that a tight budget is slow but not stuck.
type Budget struct {
	Limit int64
	used  atomic.Int64
}

// Charge adds bytes, which may be negative.
func (b *Budget) Charge(bytes int64) { b.used.Add(bytes) }

// Used is the number of bytes now charged.
func (b *Budget) Used() int64 { return b.used.Load() }

// Fits reports whether that many more bytes stay within the limit.
func (b *Budget) Fits(bytes int64) bool { return b.used.Load()+bytes <= b.Limit }
