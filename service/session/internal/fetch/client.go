package fetch

import (
	"context"
	"errors"
	"slices"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/record"
)

var errNoTicket = errors.New("the engine has no such batch; the worker that asked for it may have died")

// Client is one process of a group. Its methods are for one goroutine at a time.
type Client struct {
	group    *group
	memory   core.Allocator
	endGroup func() // nil for a worker
}

// Request names the files of one batch.
type Request struct {
	Pipeline string   `json:"pipeline"`
	Dir      string   `json:"dir"` // where relative paths start
	Paths    []string `json:"paths"`
	Seed     uint64   `json:"seed"`
	// Stacked asks for one tensor in the owner's memory. Otherwise the batch is a list in this client's.
	Stacked bool `json:"stacked"`
}

// Outcome says which rows hold no image of their own file, and the shape of a stacked batch.
type Outcome struct {
	Failed []int `json:"failed,omitempty"`
	Shape  []int `json:"shape,omitempty"`
}

type ticket struct {
	*core.Pending
	pipeline *pipeline
	indexes  []int64
	askedBy  *Client
	memory   core.Allocator
}

func (t *ticket) release() {
	t.Release()
	t.pipeline.files.remove(t.indexes)
}

// Prepare opens the pipelines that a pass will use, and closes those of earlier passes.
func (c *Client) Prepare(ctx context.Context, pipelines []string) error {
	return c.group.keepOnly(ctx, pipelines)
}

// Submit starts on a batch, and returns its ticket. That lasts until Take, Drop or this client's Close.
func (c *Client) Submit(ctx context.Context, r Request) (int64, error) {
	g := c.group
	g.mu.Lock()
	defer g.mu.Unlock()
	p, err := g.pipeline(ctx, r.Pipeline)
	if err != nil {
		return 0, err
	}
	request := core.Request{Indexes: p.files.add(r.Dir, r.Paths), Seed: r.Seed, Allocator: g.memory}
	if !r.Stacked {
		request.Lists, request.Allocator = []string{imageField}, c.memory
	}
	pending, err := p.loader.Submit(ctx, request)
	if err != nil {
		p.files.remove(request.Indexes)
		return 0, err
	}
	g.last++
	g.tickets[g.last] = &ticket{Pending: pending, pipeline: p, indexes: request.Indexes, askedBy: c, memory: request.Allocator}
	return g.last, nil
}

// find returns a ticket. With claim, nobody else can drop it from then on.
func (c *Client) find(id int64, claim bool) (*ticket, error) {
	g := c.group
	g.mu.Lock()
	defer g.mu.Unlock()
	t := g.tickets[id]
	// Another client's memory may be unmapped at any time.
	if t == nil || (claim && t.memory != c.memory) {
		return nil, errNoTicket
	}
	if claim {
		delete(g.tickets, id)
	}
	return t, nil
}

// Wait returns once a batch is made.
func (c *Client) Wait(ctx context.Context, id int64) (Outcome, error) {
	t, err := c.find(id, false)
	if err != nil {
		return Outcome{}, err
	}
	batch, failed, err := t.Wait(ctx)
	if batch == nil {
		return Outcome{Failed: failed}, err
	}
	return Outcome{Failed: failed, Shape: batch.Get(imageField).Shape.Slice()}, nil
}

// Take shows lend the images of a batch that lies in this client's memory, and ends its ticket.
func (c *Client) Take(ctx context.Context, id int64, lend func(images record.Field)) error {
	t, err := c.find(id, true)
	if err != nil {
		return err
	}
	defer t.release()
	batch, _, err := t.Wait(ctx)
	if batch == nil {
		t.Abandon()
		return errors.Join(errNoTicket, err)
	}
	lend(record.Field{Name: imageField, Value: *batch.Get(imageField)})
	return nil
}

// Drop ends tickets whose batches nobody will take.
func (c *Client) Drop(ids []int64) {
	c.group.drop(func(id int64, _ *ticket) bool { return slices.Contains(ids, id) })
}

// Counts are those of the whole group so far.
func (c *Client) Counts() Counts {
	g := c.group
	g.mu.Lock()
	defer g.mu.Unlock()
	counts := g.retired
	for _, p := range g.pipelines {
		counts = counts.plus(p)
	}
	return counts
}

// Close returns once the engine no longer touches the client's memory. The owner's ends the group.
func (c *Client) Close() (err error) {
	if c.endGroup != nil {
		c.endGroup()
		err = c.group.close()
	}
	c.group.drop(func(_ int64, t *ticket) bool { return t.askedBy == c || t.memory == c.memory })
	return err
}
