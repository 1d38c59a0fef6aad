package cache

import (
	"context"
	"slices"
	"sync"
	"time"
)

// claimPatience bounds the wait for another loader, whose read or step may hang.
const claimPatience = 5 * time.Second

// claims are the results of a partition that some worker is computing.
type claims struct {
	mu   sync.Mutex
	held map[Key]*Claim
}

// Claim is a worker's promise to compute some results, which others then wait for.
type Claim struct {
	partition *memoryPartition
	keys      []Key
	done      chan struct{}
}

// Claim waits until no other worker is computing any of these results, and claims those that are still
// missing. It takes all or none, so no two workers wait for each other. The caller must not hold a grant
// of CPU. The result is nil where there is nothing to claim.
func (v *View) Claim(ctx context.Context, keys []Key) *Claim {
	p := v.inMemory
	if p == nil || !p.contested.Load() || !v.HasRoom() {
		return nil
	}
	var timeout <-chan time.Time
	for {
		mine, theirs := p.tryClaim(keys)
		if theirs == nil {
			return mine
		}
		if timeout == nil {
			timeout = time.After(claimPatience)
		}
		select {
		case <-theirs.done:
		case <-timeout:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

func (p *memoryPartition) tryClaim(keys []Key) (mine, theirs *Claim) {
	if !slices.ContainsFunc(keys, func(key Key) bool { return p.get(key) == nil }) {
		return nil, nil
	}
	c := &p.claims
	c.mu.Lock()
	defer c.mu.Unlock()
	var missing []Key
	for _, key := range keys {
		if key == (Key{}) || p.get(key) != nil {
			continue
		}
		if theirs = c.held[key]; theirs != nil {
			return nil, theirs
		}
		missing = append(missing, key)
	}
	if len(missing) == 0 {
		return nil, nil
	}
	if c.held == nil {
		c.held = map[Key]*Claim{}
	}
	mine = &Claim{partition: p, keys: missing, done: make(chan struct{})}
	for _, key := range missing {
		c.held[key] = mine
	}
	return mine, nil
}

// Release ends the claim, whether or not the results were put. It does nothing for a nil or an ended one.
func (c *Claim) Release() {
	if c == nil || c.keys == nil {
		return
	}
	c.partition.index.Wait() // Until then a lookup may miss what was put.
	claims := &c.partition.claims
	claims.mu.Lock()
	defer claims.mu.Unlock()
	for _, key := range c.keys {
		delete(claims.held, key)
	}
	c.keys = nil
	close(c.done)
}
