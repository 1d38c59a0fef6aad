// Package lru shares loaded values between concurrent readers, within a bound.
package lru

import (
	"container/list"
	"context"
	"fmt"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Value is something that a Cache holds.
type Value interface {
	// Size is its share of memory, which must not change.
	Size() int64
	// Free is called once it is evicted and nobody holds it.
	Free()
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
	loads      sync.WaitGroup

	mu      sync.Mutex
	entries map[K]*entry[K, V]
	order   list.List // of loaded entries, the last used first
	bytes   int64
}

type entry[K comparable, V Value] struct {
	key     K
	value   V
	err     error
	done    chan struct{}
	holders int
	place   *list.Element
	dropped bool
}

// New makes a Cache that counts its values against budget, which may be nil.
func New[K comparable, V Value](limits Limits, budget op.Budget, load func(context.Context, K) (V, error)) *Cache[K, V] {
	c := &Cache[K, V]{load: load, limits: limits, budget: budget, entries: map[K]*entry[K, V]{}}
	c.background, c.stop = context.WithCancel(context.Background())
	return c
}

// Lease keeps a value from being freed.
type Lease[K comparable, V Value] struct {
	cache *Cache[K, V]
	entry *entry[K, V]
}

// Start leases a value, and loads it in the background if it is missing.
func (c *Cache[K, V]) Start(key K) Lease[K, V] {
	lease, missing := c.lease(key)
	if missing {
		c.loads.Go(func() { c.fill(lease.entry) })
	}
	return lease
}

// Use calls f with a value, which it loads on this goroutine if it is missing.
func (c *Cache[K, V]) Use(ctx context.Context, key K, f func(V) error) error {
	lease, missing := c.lease(key)
	defer lease.Release()
	if missing {
		c.fill(lease.entry)
	}
	value, err := lease.Wait(ctx)
	if err != nil {
		return err
	}
	return f(value)
}

func (c *Cache[K, V]) lease(key K) (lease Lease[K, V], missing bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if missing = e == nil; missing {
		e = &entry[K, V]{key: key, done: make(chan struct{}), holders: 1} // the loader holds it too
		c.entries[key] = e
	} else if e.place != nil {
		c.order.MoveToFront(e.place)
	}
	e.holders++
	return Lease[K, V]{c, e}, missing
}

// fill ignores the context of whoever asked first, since others may be waiting too.
func (c *Cache[K, V]) fill(e *entry[K, V]) {
	defer Lease[K, V]{c, e}.Release()
	defer close(e.done)
	e.value, e.err = c.safeLoad(e.key)
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.err != nil {
		delete(c.entries, e.key)
		return
	}
	e.place = c.order.PushFront(e)
	c.charge(e.value.Size())
}

// safeLoad keeps a decoder's panic on damaged data from ending the process.
func (c *Cache[K, V]) safeLoad(key K) (value V, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("cannot decode the data: %v", r)
		}
	}()
	return c.load(c.background, key)
}

// Wait returns the value once it is loaded. A failure is not remembered past its leases.
func (l Lease[K, V]) Wait(ctx context.Context) (value V, err error) {
	select {
	case <-l.entry.done:
		return l.entry.value, l.entry.err
	case <-ctx.Done():
		return value, op.Transient(ctx.Err())
	}
}

// Drop says that the value will not be wanted again, so it goes with its last lease.
func (l Lease[K, V]) Drop() {
	l.cache.mu.Lock()
	defer l.cache.mu.Unlock()
	l.entry.dropped = true
}

// Release ends the lease.
func (l Lease[K, V]) Release() {
	c, e := l.cache, l.entry
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.holders--; e.holders == 0 && e.dropped && e.place != nil {
		c.evict(e)
	}
	c.trim()
}

func (c *Cache[K, V]) trim() {
	for place := c.order.Back(); place != nil && c.bytes > c.limits.Bytes && c.order.Len() > c.limits.Entries; {
		e := place.Value.(*entry[K, V])
		if place = place.Prev(); e.holders == 0 {
			c.evict(e)
		}
	}
}

func (c *Cache[K, V]) evict(e *entry[K, V]) {
	c.order.Remove(e.place)
	delete(c.entries, e.key)
	c.charge(-e.value.Size())
	e.value.Free()
}

func (c *Cache[K, V]) charge(bytes int64) {
	c.bytes += bytes
	if c.budget != nil {
		c.budget.Charge(bytes)
	}
}

// Close stops the loads and frees every value, each as soon as nobody holds it.
func (c *Cache[K, V]) Close() {
	c.stop()
	c.loads.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limits = Limits{Bytes: -1}
	c.trim()
}
