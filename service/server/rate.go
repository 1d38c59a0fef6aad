package server

import (
	"sync"
	"time"
)

// burstSeconds is how much of an unused rate may be spent at once, as when all of a job's ranks start.
const burstSeconds = 5

// bucket limits a rate. Its zero value is full.
type bucket struct {
	mu    sync.Mutex
	spent float64
	at    time.Time
}

func (b *bucket) take(now time.Time, perSecond int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.After(b.at) {
		b.spent, b.at = max(0, b.spent-now.Sub(b.at).Seconds()*float64(perSecond)), now
	}
	if b.spent+1 > burstSeconds*float64(perSecond) {
		return false
	}
	b.spent++
	return true
}
