// Package lru shares loaded values between concurrent readers, within a bound.
package lru

import (
	"container/list"
	"context"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Value is something that a Cache holds.
type Value interface {
	// Size is its share of memory, which must not change.
	Size() int64
	// Release is called once it is evicted and nobody holds it.
	Release()
}

// Limits bound a Cache. It evicts only while it is past both.
type Limits struct {
	Bytes   int64
	Entries int
}

// Cache loads each value once, however many goroutines ask for it.
type Cache[K comparable, V Value] struct {
	load   func(context.Context, K) (V, error)
	limits Limits
	budget op.Budget

	background context.Context
	stop       context.CancelFunc

	mu      sync.Mutex
	entries map[K]*entry[K, V]
	order   list.List // of loaded entries, the last used first
	bytes   int64
	evicted bool
}

type entry[K comparable, V Value] struct {
	key     K
	value   V
	err     error
	done    chan struct{}
	holders int
	place   *list.Element
}

// New makes a Cache that counts its values against budget, which may be nil. So may load, if only UseOr is called.
func New[K comparable, V Value](limits Limits, budget op.Budget, load func(context.Context, K) (V, error)) *Cache[K, V] {
	c := &Cache[K, V]{load: load, limits: limits, budget: budget, entries: map[K]*entry[K, V]{}}
	c.background, c.stop = context.WithCancel(context.Background())
	return c
}

// Use calls f with a value, which it loads on this goroutine if it is missing. A failure is not remembered.
func (c *Cache[K, V]) Use(ctx context.Context, key K, f func(V) error) error {
	// A load ignores the context of whoever asked first, since others may be waiting too.
	return c.UseOr(ctx, key, func() (V, error) { return c.load(c.background, key) }, f)
}

// UseOr is Use with another way to load the value.
func (c *Cache[K, V]) UseOr(ctx context.Context, key K, load func() (V, error), f func(V) error) error {
	e, missing := c.hold(key)
	defer c.release(e)
	if missing {
		c.fill(e, load)
	}
	select {
	case <-e.done:
	case <-ctx.Done():
		return op.Transient(ctx.Err())
	}
	if e.err != nil {
		return e.err
	}
	return f(e.value)
}

// Crowded reports whether a value is missing from a cache that has had to evict others.
func (c *Cache[K, V]) Crowded(key K) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.evicted && c.entries[key] == nil
}

func (c *Cache[K, V]) hold(key K) (e *entry[K, V], missing bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, found := c.entries[key]
	if !found {
		e = &entry[K, V]{key: key, done: make(chan struct{})}
		c.entries[key] = e
	} else if e.place != nil {
		c.order.MoveToFront(e.place)
	}
	e.holders++
	return e, !found
}

func (c *Cache[K, V]) fill(e *entry[K, V], load func() (V, error)) {
	defer close(e.done)
	e.value, e.err = load()
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.err != nil {
		delete(c.entries, e.key)
		return
	}
	e.place = c.order.PushFront(e)
	c.charge(e.value.Size())
}

func (c *Cache[K, V]) release(e *entry[K, V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.holders--
	c.trim()
}

func (c *Cache[K, V]) trim() {
	for place := c.order.Back(); place != nil && c.bytes > c.limits.Bytes && c.order.Len() > c.limits.Entries; {
		e := place.Value.(*entry[K, V])
		place = place.Prev()
		if e.holders == 0 {
			c.evicted = true
			c.order.Remove(e.place)
			delete(c.entries, e.key)
			c.charge(-e.value.Size())
			e.value.Release()
		}
	}
}

func (c *Cache[K, V]) charge(bytes int64) {
	c.bytes += bytes
	if c.budget != nil {
		c.budget.Charge(bytes)
	}
}

// Close stops the loads and releases every value, each as soon as nobody holds it.
func (c *Cache[K, V]) Close() {
	c.stop()
	c.SetLimits(Limits{Bytes: -1})
}

// SetLimits changes the bound, and evicts what is past it.
func (c *Cache[K, V]) SetLimits(limits Limits) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limits = limits
	c.trim()
}
