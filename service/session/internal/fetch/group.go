// Package fetch makes batches of the image files that a client names. A trainer and its worker processes are
// one group, in which a worker can have a batch made in the trainer's memory, and pass on just its ticket.
package fetch

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/engine"
)

var errOwnerLeft = errors.New("the DataLoader has left the engine")

// Opener opens a document whose source is the given one. Closing is called before the loader closes.
type Opener func(ctx context.Context, text string, source op.Provider) (l *engine.Loader, closing func(), err error)

// Registry holds the groups of one engine. The zero value has none.
type Registry struct {
	groups sync.Map // of *group, by name
}

// Start makes a group, which lasts until its first client closes.
func (r *Registry) Start(name string, memory core.Allocator, open Opener) (*Client, error) {
	g := &group{memory: memory, open: open, pipelines: map[string]*pipeline{}, tickets: map[int64]*ticket{}}
	if _, taken := r.groups.LoadOrStore(name, g); taken {
		return nil, errors.New("a group of that name exists")
	}
	return &Client{group: g, memory: memory, endGroup: func() { r.groups.Delete(name) }}, nil
}

// Join adds a worker to a group.
func (r *Registry) Join(name string, memory core.Allocator) (*Client, error) {
	g, ok := r.groups.Load(name)
	if !ok {
		return nil, errOwnerLeft
	}
	return &Client{group: g.(*group), memory: memory}, nil
}

type group struct {
	memory core.Allocator // the owner's
	open   Opener

	mu        sync.Mutex
	pipelines map[string]*pipeline // by their documents; nil once the owner has left
	tickets   map[int64]*ticket
	last      int64 // ticket
	retired   Counts
}

type pipeline struct {
	loader  *engine.Loader
	closing func()
	files   files
}

func (p *pipeline) close() error {
	p.closing()
	return p.loader.Close()
}

// Counts are of samples: those that the engine has made, those of them that it found in the cache, and those
// that it left to the client.
type Counts struct {
	Made   int64 `json:"made"`
	Cached int64 `json:"cached"`
	Failed int64 `json:"failed"`
}

func (c Counts) plus(p *pipeline) Counts {
	stats := p.loader.Stats()
	return Counts{c.Made + stats.Samples, c.Cached + stats.Cache.Hits, c.Failed + stats.Skipped}
}

// pipeline finds or opens one, under the mutex.
func (g *group) pipeline(ctx context.Context, text string) (_ *pipeline, err error) {
	if g.pipelines == nil {
		return nil, errOwnerLeft
	}
	p := g.pipelines[text]
	if p == nil {
		p = &pipeline{}
		if p.loader, p.closing, err = g.open(ctx, text, p.files.provider()); err != nil {
			return nil, err
		}
		g.pipelines[text] = p
	}
	return p, nil
}

// keepOnly opens some pipelines, and closes the others that no request uses.
func (g *group) keepOnly(ctx context.Context, texts []string) (err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	used := map[*pipeline]bool{}
	for _, text := range texts {
		p, err := g.pipeline(ctx, text)
		if err != nil {
			return err
		}
		used[p] = true
	}
	for _, t := range g.tickets {
		used[t.pipeline] = true
	}
	for text, p := range g.pipelines {
		if !used[p] {
			delete(g.pipelines, text)
			g.retired = g.retired.plus(p)
			err = errors.Join(err, p.close())
		}
	}
	return err
}

// drop frees the batches of some tickets, once no worker writes to them.
func (g *group) drop(chosen func(id int64, t *ticket) bool) {
	var dropped []*ticket
	g.mu.Lock()
	for id, t := range g.tickets {
		if chosen(id, t) {
			t.Abandon()
			delete(g.tickets, id)
			dropped = append(dropped, t)
		}
	}
	g.mu.Unlock()
	for _, t := range dropped {
		t.release()
	}
}

// close leaves the tickets to their clients, for which they end with no batch.
func (g *group) close() (err error) {
	g.mu.Lock()
	pipelines := slices.Collect(maps.Values(g.pipelines))
	g.pipelines = nil
	g.mu.Unlock()
	for _, p := range pipelines {
		err = errors.Join(err, p.close())
	}
	return err
}
