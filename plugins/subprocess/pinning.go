package subprocess

import (
	"context"
	"errors"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
)

var errGone = op.Transient(errors.New("the process that held the iterator has ended"))

// pins is what ties calls to one process: the iterators that live in it. The pool's mutex guards it.
type pins struct {
	open int
	// closed has the iterators that the process has yet to be told to drop.
	closed  []int64
	waiting []chan offer
}

// pin chooses the process for a new iterator. Each gets one of its own for as long as there may be more processes.
func (p *pool) pin(ctx context.Context) (*process, error) {
	// Holding on to the processes that are taken makes the pool offer, or start, another.
	var taken []*process
	select {
	case p.pinning <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer func() {
		for _, proc := range taken {
			p.release(proc)
		}
		<-p.pinning
	}()
	for {
		if proc := p.pinToLeastBusy(); proc != nil {
			return proc, nil
		}
		proc, err := p.acquire(ctx)
		if err != nil {
			return nil, err
		}
		taken = append(taken, proc)
		if p.pinIfFree(proc) {
			return proc, nil
		}
	}
}

// pinToLeastBusy returns nil unless every process has an iterator.
func (p *pool) pinToLeastBusy() (least *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for proc, held := range p.pins {
		if least == nil || held.open < p.pins[least].open {
			least = proc
		}
	}
	if least == nil || len(p.pins) < p.settings.processes && p.pins[least].open > 0 {
		return nil
	}
	p.pins[least].open++
	return least
}

func (p *pool) pinIfFree(proc *process) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pins[proc] != nil {
		return false
	}
	p.pins[proc] = &pins{open: 1}
	return true
}

// unpin says that an iterator is not wanted any more.
func (p *pool) unpin(proc *process, iterator int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if held := p.pins[proc]; held != nil {
		held.open--
		held.closed = append(held.closed, iterator)
	}
}

// takeClosed returns the iterators that a process should now drop.
func (p *pool) takeClosed(proc *process) (closed []int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if held := p.pins[proc]; held != nil {
		closed, held.closed = held.closed, nil
	}
	return closed
}

// callOn is call for a process that pin has chosen.
func (p *pool) callOn(ctx context.Context, proc *process, exchange func(*process, *claim) error) error {
	if _, err := p.await(ctx, p.queueFor(proc)); err != nil {
		return err
	}
	return p.lend(ctx, proc, time.Time{}, exchange)
}

func (p *pool) queueFor(proc *process) <-chan offer {
	turn := make(chan offer, 1)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch held := p.pins[proc]; {
	case p.life.Err() != nil:
		turn <- offer{err: errClosed}
	case held == nil:
		turn <- offer{err: errGone}
	case p.takeIdle(proc):
		turn <- offer{process: proc}
	default:
		held.waiting = append(held.waiting, turn)
	}
	return turn
}

// handPinned gives a process to a call that can use no other, if one waits. The caller holds p.mu.
func (p *pool) handPinned(proc *process) bool {
	held := p.pins[proc]
	if held == nil || len(held.waiting) == 0 {
		return false
	}
	held.waiting[0] <- offer{process: proc}
	held.waiting = held.waiting[1:]
	return true
}

// retire ends a lent process, and fails the calls that wait for it.
func (p *pool) retire(proc *process) {
	p.mu.Lock()
	if held := p.pins[proc]; held != nil {
		for _, turn := range held.waiting {
			turn <- offer{err: errGone}
		}
	}
	delete(p.pins, proc)
	p.mu.Unlock()
	proc.close()
}
