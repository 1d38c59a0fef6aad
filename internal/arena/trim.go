package arena

import (
	"time"

	"golang.org/x/sys/unix"
)

// trim gives the pages of idle buffers back to the system, as after a client drops many batches.
func (a *Arena) trim() {
	for a.trimOne() {
	}
}

// trimOne holds the lock for one buffer only, since dropping pages takes time.
func (a *Arena) trimOne() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	waiting := false
	for i := range a.classes {
		c := &a.classes[i]
		if len(c.warm) == 0 {
			continue
		}
		if b := c.warm[0]; time.Since(b.idleSince) >= a.maxIdle {
			b.dropPages()
			c.warm, c.cold = c.warm[1:], append(c.cold, b)
			return true
		}
		waiting = true
	}
	a.trimmer = nil
	if waiting {
		a.trimmer = time.AfterFunc(a.maxIdle/2, a.trim)
	}
	return false
}

// Close drops the pages of every buffer that is not lent, so that a client that keeps one batch
// does not keep the whole file. Only Free may be called afterwards.
func (a *Arena) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.trimmer != nil {
		a.trimmer.Stop()
	}
	for _, s := range a.segments {
		inUse := false // by a worker that hangs in a read, and may yet write
		for _, b := range s.buffers {
			if inUse = inUse || b.owned; b.loans == 0 {
				b.dropPages()
			}
		}
		if !inUse {
			_ = unix.Munmap(s.data)
		}
	}
	a.collect(-a.collected)
	a.segments = nil
	clear(a.classes[:])
	clear(a.lent)
	return a.file.Close()
}
