package subprocess

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
)

var errClosed = op.Fatal(errors.New("the plugin is closed"))

// pool lends processes to calls. Processes start side by side, and a call takes whichever is free
// first, so that no call waits for a slow start while an older process is idle.
type pool struct {
	config      Config
	settings    settings
	description *pluginrpc.Description
	output      *lineLimit
	crashes     *crashLog
	suspects    suspects
	holdBack    holdBack
	forker      *forker // nil if each process runs the command

	life   context.Context // ending it kills every process
	end    context.CancelFunc
	places sync.WaitGroup

	mu       sync.Mutex
	idle     []*process // a stack, so that a light load keeps few processes warm
	waiting  []chan offer
	size     int // processes that are starting, idle or lent
	starting int
	pins     map[*process]*pins

	pinning   chan struct{} // holds a token while a process is chosen for an iterator
	iterators atomic.Int64  // how many have been opened
}

// offer is a process, or the reason why one did not start.
type offer struct {
	*process
	err error
}

func newPool(ctx context.Context, config Config, s settings) (*pool, *pluginrpc.Description, error) {
	p := &pool{config: config, settings: s, output: new(lineLimit), crashes: &crashLog{log: config.Log}}
	p.pins, p.pinning = map[*process]*pins{}, make(chan struct{}, 1)
	p.holdBack.gap = min(s.timeout/8, time.Second)
	p.life, p.end = context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, p.end)()
	if s.forks {
		p.forker = &forker{config: config, settings: s, address: config.ForkServer}
	}
	first, description, err := startProcess(p)
	if err != nil {
		p.close()
		return nil, nil, errors.Join(ctx.Err(), err)
	}
	p.description, p.idle, p.size = description, []*process{first}, 1
	p.places.Add(1)
	return p, description, nil
}

// call lends a process to exchange, which may use the caller's memory only while it holds the
// claim. A call that ctx ends returns at once, and its process goes back to the pool when it has
// answered: killing it would cost the next call a slow start. A process that started before notBefore
// is replaced first.
func (p *pool) call(ctx context.Context, notBefore time.Time, exchange func(*process, *claim) error) error {
	proc, err := p.acquire(ctx)
	if err != nil {
		return err
	}
	return p.lend(ctx, proc, notBefore, exchange)
}

func (p *pool) lend(ctx context.Context, proc *process, notBefore time.Time, exchange func(*process, *claim) error) error {
	c, done := new(claim), make(chan error, 1)
	go func() {
		proc, err := p.renew(proc, notBefore)
		if err == nil {
			err = exchange(proc, c)
			p.release(proc)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		c.revoke()
		return ctx.Err()
	}
}

// claim is the right to use the memory of a caller who may stop waiting.
type claim struct {
	mu      sync.Mutex
	revoked bool
}

func (c *claim) use(f func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.revoked {
		return context.Canceled
	}
	return f()
}

func (c *claim) revoke() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.revoked = true
}

func (p *pool) acquire(ctx context.Context) (*process, error) {
	for {
		proc, err := p.await(ctx, p.queue())
		if err != nil || proc.healthy() {
			return proc, err
		}
		p.release(proc)
	}
}

func (p *pool) await(ctx context.Context, turn <-chan offer) (*process, error) {
	select {
	case o := <-turn:
		return o.process, o.err
	case <-ctx.Done():
		go func() {
			if o := <-turn; o.err == nil {
				p.release(o.process)
			}
		}()
		return nil, ctx.Err()
	}
}

// takeIdle lends a process if it is idle. The caller holds p.mu.
func (p *pool) takeIdle(proc *process) bool {
	at := slices.Index(p.idle, proc)
	if at >= 0 {
		p.idle = slices.Delete(p.idle, at, at+1)
	}
	return at >= 0
}

// queue returns a channel that will get exactly one offer.
func (p *pool) queue() <-chan offer {
	turn := make(chan offer, 1)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch last := len(p.idle) - 1; {
	case p.life.Err() != nil:
		turn <- offer{err: errClosed}
	case last >= 0:
		turn <- offer{process: p.idle[last]}
		p.idle = p.idle[:last]
	default:
		p.waiting = append(p.waiting, turn)
		p.grow()
	}
	return turn
}

// grow starts a process for each waiting call, as far as there is room. The caller holds p.mu.
func (p *pool) grow() {
	for p.starting < len(p.waiting) && p.size < p.settings.processes {
		p.starting++
		p.size++
		p.places.Add(1)
		go p.start()
	}
}

func (p *pool) start() {
	proc, err := p.launch()
	p.mu.Lock()
	p.starting--
	if err != nil {
		p.hand(offer{err: err})
		p.vacate()
	}
	p.mu.Unlock()
	if err == nil {
		p.release(proc)
	}
}

// renew puts a new process in the place of a lent one that started before notBefore.
func (p *pool) renew(proc *process, notBefore time.Time) (*process, error) {
	if !proc.started.Before(notBefore) {
		return proc, nil
	}
	p.retire(proc)
	proc, err := p.launch()
	if err != nil {
		p.mu.Lock()
		p.vacate()
		p.mu.Unlock()
	}
	return proc, err
}

// launch starts a process with the same code as the first.
func (p *pool) launch() (*process, error) {
	proc, description, err := startProcess(p)
	if op.IsTransient(err) { // The call that is waiting may be a sample's last try.
		proc, description, err = startProcess(p)
	}
	if err == nil && !reflect.DeepEqual(description, p.description) {
		proc.close()
		err = op.Fatal(errors.New("its code has changed since the pipeline started, or it captures a value " +
			"that differs from one process to the next; restart the pipeline"))
	}
	if err != nil {
		return nil, fmt.Errorf("plugin %s: %w", p.config.Name, err)
	}
	return proc, nil
}

func (p *pool) release(proc *process) {
	p.mu.Lock()
	if proc.broken || p.life.Err() != nil {
		p.mu.Unlock()
		p.retire(proc)
		p.mu.Lock()
		p.vacate()
	} else if !p.handPinned(proc) && !p.hand(offer{process: proc}) {
		p.idle = append(p.idle, proc)
	}
	p.mu.Unlock()
}

// hand gives o to the call that has waited longest, if any. The caller holds p.mu.
func (p *pool) hand(o offer) bool {
	if len(p.waiting) == 0 {
		return false
	}
	p.waiting[0] <- o
	p.waiting = p.waiting[1:]
	return true
}

// vacate frees the place of a process that is gone. The caller holds p.mu.
func (p *pool) vacate() {
	p.size--
	p.grow()
	p.places.Done()
}

func (p *pool) close() {
	p.mu.Lock()
	p.end()
	for p.hand(offer{err: errClosed}) {
	}
	idle := p.idle
	p.idle = nil
	p.mu.Unlock()
	for _, proc := range idle {
		go p.release(proc)
	}
	p.places.Wait()
	if p.forker != nil {
		p.forker.close()
	}
	p.crashes.flush()
}
