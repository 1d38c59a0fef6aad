package arena

import "sync/atomic"

// steadyLoans is how many buffers of one size a client holds when it is not collecting batches: the
// one in use, the one before it, and those that it has asked for early.
const steadyLoans = 4

// Credit bounds the bytes that the clients of several arenas collect. The kernel counts a lent page as
// the engine's too, so a client could otherwise take an engine past its quota of memory.
type Credit struct {
	Limit int64
	used  atomic.Int64
}

// Overdrawn reports whether the client should get copies, and no more loans, until some are returned.
func (a *Arena) Overdrawn() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.Credit != nil && a.collected > 0 && a.Credit.used.Load() > a.Credit.Limit
}

// countLoan notes that a buffer has been lent (+1) or returned (-1).
func (a *Arena) countLoan(b *buffer, change int) {
	c := a.classOf(b)
	if max(c.lent, c.lent+change) > steadyLoans {
		a.collect(int64(change) * b.Size)
	}
	c.lent += change
}

func (a *Arena) collect(bytes int64) {
	if a.collected += bytes; a.Credit != nil {
		a.Credit.used.Add(bytes)
	}
}
