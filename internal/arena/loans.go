package arena

import (
	"fmt"
	"time"
)

// promptReturn is the size from which a client returns a buffer at once, not with its next request.
const promptReturn = 1 << 20

// Lend keeps the buffer that holds all the payloads from reuse until Return. It gives the buffer's
// place, and a function that gives a payload's offset within it. It fails if no one buffer does.
func (a *Arena) Lend(payloads ...[]byte) (place Place, within func([]byte) uint64, ok bool) {
	if len(payloads) == 0 {
		return Place{}, nil, false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	b := a.find(payloads[0])
	if b == nil {
		return Place{}, nil, false
	}
	within = func(data []byte) uint64 { return uint64(address(data) - address(b.data)) }
	for _, data := range payloads {
		if within(data) >= uint64(b.Size) {
			return Place{}, nil, false
		}
	}
	if b.loans++; b.loans == 1 {
		a.lent[b.Offset] = b
		a.countLoan(b, 1)
	}
	return b.Place, within, true
}

// Return ends one loan of the buffer at offset.
func (a *Arena) Return(offset int64) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	b := a.lent[offset]
	if b == nil {
		return fmt.Errorf("no buffer is lent at offset %d", offset)
	}
	if b.loans--; b.loans == 0 {
		delete(a.lent, offset)
		a.countLoan(b, -1)
		a.settle(b)
	}
	return nil
}

// SetPatient says whether batches are ready before the client wants them, so that Alloc can afford
// to wait a moment.
func (a *Arena) SetPatient(patient bool) { a.patient.Store(patient) }

// awaitReturn saves a buffer. A trainer drops one batch just after it gets the next, which is also
// when the engine starts another. If that one takes the dropped buffer, the spare goes idle.
func (a *Arena) awaitReturn(c *class, n int) {
	const bytesPerNanosecond = 1 // About what the page faults of a new buffer would cost.
	// A client that holds more than two is collecting them.
	growing := len(c.warm) == 0 && (c.lent == 1 || c.lent == 2)
	if a.Eager || n < promptReturn || (!growing && (c.lent < 2 || !a.patient.Load())) {
		return
	}
	if c.settled == nil {
		c.settled = make(chan struct{})
	}
	settled := c.settled
	a.mu.Unlock()
	defer a.mu.Lock()
	select {
	case <-settled:
	case <-time.After(time.Duration(n / bytesPerNanosecond)):
	}
}
