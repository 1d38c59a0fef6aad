package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/service/bundle"
	"github.com/cedar-engine/cedar-engine/service/link"
)

// Config says how a Pool reaches its workers.
type Config struct {
	Client link.Client
	// AsWritten leaves commands and references to registries for the workers to resolve.
	AsWritten bool
	// Patient makes Start wait long for a first worker. It suits a loader that leaves all work to them.
	Patient bool
	Log     *slog.Logger
}

// Pool keeps one loader connected to a changing set of workers. It is the loader's core.Peers. A worker that
// is down or that refuses is logged and tried again, and is never an error.
type Pool struct {
	config  Config
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	members map[string]*member
	offer   *offer // nil until Start
	ready   []core.Peer
	changed chan struct{}
}

// offer is what each worker is asked to open.
type offer struct {
	hello  hello
	bundle *bundle.Bundle
	loader *engine.Loader
}

// NewPool makes a Pool with no workers.
func NewPool(config Config) (*Pool, error) {
	config.Log = cmp.Or(config.Log, slog.Default())
	p := &Pool{config: config, members: map[string]*member{}, changed: make(chan struct{})}
	p.life, p.end = context.WithCancel(context.Background())
	return p, config.Client.Check()
}

// Set makes these the workers' addresses. Workers that stay are not disturbed. After an error nothing has changed.
func (p *Pool) Set(addresses []string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return errors.New("the loader is closed")
	}
	added := map[string]*member{}
	for _, address := range addresses {
		if p.members[address] != nil || added[address] != nil {
			continue
		}
		conn, err := p.config.Client.Dial(address)
		if err != nil {
			for _, m := range added {
				m.close()
			}
			return err
		}
		added[address] = newMember(p, address, conn)
	}
	for address, m := range p.members {
		if !slices.Contains(addresses, address) {
			p.retire(m)
		}
	}
	for address, m := range added {
		p.members[address] = m
		p.launch(m)
	}
	return nil
}

// retire unlists a member, and hangs up once its tasks have had time to come back. It needs the lock.
func (p *Pool) retire(m *member) {
	const grace = 2 * time.Second
	delete(p.members, m.address)
	p.list(m, nil)
	m.retired.Store(true)
	p.running.Go(func() {
		m.pause(grace)
		m.close()
	})
}

// launch needs the lock.
func (p *Pool) launch(m *member) {
	if offer := p.offer; offer != nil {
		p.running.Go(func() { m.stayConnected(offer) })
	}
}

// Start offers the loader's document to the workers, once. It waits briefly for them, so that a short run
// can use them, and those that take longer join when they are ready.
func (p *Pool) Start(ctx context.Context, loader *engine.Loader) error {
	doc := loader.Document()
	files, err := bundle.Gather(ctx, doc, bundle.Options{Everything: !p.config.AsWritten, Catalog: loader.Catalog(), Revisions: loader.Revisions()})
	if err != nil {
		return err
	}
	p.mu.Lock()
	p.offer = &offer{hello{ownVersion, doc.Dir}, files, loader}
	for _, m := range p.members {
		p.launch(m)
	}
	p.mu.Unlock()

	if p.config.Patient {
		p.await(ctx, time.Minute, true)
	}
	p.await(ctx, time.Second, false)
	return ctx.Err()
}

// Renew has the workers open the document again, after the loader has gone to other commits of the Hub.
func (p *Pool) Renew(ctx context.Context) error {
	p.mu.Lock()
	old, addresses := p.offer, slices.Collect(maps.Keys(p.members))
	p.offer = nil
	p.mu.Unlock()
	if old == nil {
		return nil
	}
	if err := errors.Join(p.Set(nil), p.Set(addresses)); err != nil {
		return err
	}
	return p.Start(ctx, old.loader)
}

// Wait returns once every worker has joined or has failed to, or after a minute.
func (p *Pool) Wait(ctx context.Context) { p.await(ctx, time.Minute, false) }

func (p *Pool) await(ctx context.Context, limit time.Duration, oneWillDo bool) {
	ctx, stop := context.WithTimeout(ctx, limit)
	defer stop()
	for {
		p.mu.Lock()
		untried, joined, changed := false, len(p.ready) > 0, p.changed
		for _, m := range p.members {
			untried = untried || !m.tried
		}
		p.mu.Unlock()
		if !untried || oneWillDo && joined {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// Watch returns the workers that have the document open, and a channel that is closed when they may have changed.
func (p *Pool) Watch() (now []core.Peer, changed <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.ready), p.changed
}

// publish lists a member's present connection, or none, in place of its last.
func (p *Pool) publish(m *member, now core.Peer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !m.retired.Load() && (!m.tried || now != m.listed) {
		p.list(m, now)
	}
}

func (p *Pool) list(m *member, now core.Peer) {
	p.ready = slices.DeleteFunc(p.ready, func(listed core.Peer) bool { return listed == m.listed })
	if m.listed, m.tried = now, true; now != nil {
		p.ready = append(p.ready, now)
	}
	close(p.changed)
	p.changed = make(chan struct{})
}

// Close lets all workers go.
func (p *Pool) Close() error {
	p.mu.Lock()
	p.end()
	for _, m := range p.members {
		m.close()
	}
	clear(p.members)
	p.mu.Unlock()
	p.running.Wait()
	return nil
}
