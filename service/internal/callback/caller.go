package callback

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/targets"
	"github.com/cedar-engine/cedar-engine/service/internal/protocol"
)

const inClient op.Place = "client"

var errClientGone = op.Fatal(errors.New("the client has gone"))

// Caller is the engine's end. It trusts nothing that the client says.
type Caller struct {
	out  *protocol.Outbox
	gone chan struct{}

	mu      sync.Mutex
	lastID  uint32
	waiting map[uint32]chan<- []byte
}

// NewCaller makes a Caller whose asks go to out.
func NewCaller(out *protocol.Outbox) *Caller {
	return &Caller{out: out, gone: make(chan struct{}), waiting: map[uint32]chan<- []byte{}}
}

// Close fails all calls. It may be called once.
func (c *Caller) Close() { close(c.gone) }

// Deliver takes an answer, and never blocks.
func (c *Caller) Deliver(answer protocol.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if waiter := c.waiting[answer.ID]; waiter != nil {
		delete(c.waiting, answer.ID)
		waiter <- answer.Body
	}
}

// StandIns returns operators that stand in for the client's, under their full names.
func (c *Caller) StandIns(offers Offers) (op.Provider, error) {
	var provider op.Provider
	for plugin, operators := range offers {
		for _, o := range operators {
			if !slices.Contains([]op.Kind{op.Map, op.BatchMap, op.Filter, op.FlatMap}, o.Spec.Kind) {
				return provider, pipeline.Pos{}.Errorf("an operator of the kind %.20q cannot run in the client", o.Spec.Kind)
			}
			o.Spec.Name = plugin + "." + o.Spec.Name
			provider.Operators = append(provider.Operators, op.Operator{Spec: o.Spec, Code: o.Code, Libraries: o.Libraries,
				Bind: func(cfg op.Config) (*op.Step, error) {
					step, err := op.NewStep(o.Spec, cfg)
					if err == nil {
						step.Place, step.Assets, step.Kernel, step.Fuser = inClient, o.Assets[cfg.ID], kernel{c, series{step}}, c
						step.Impl = cfg.In.Members()
					}
					return step, err
				}})
		}
	}
	return provider, nil
}

// Fuse lets adjacent steps share a round trip.
func (c *Caller) Fuse(run []*op.Step) (op.Fused, int) {
	if i := slices.IndexFunc(run, func(s *op.Step) bool { return s.Kind == op.FlatMap }); i >= 0 {
		run = run[:i]
	}
	return op.Fused{Kernel: kernel{c, slices.Clone(run)}}, len(run)
}

func (c *Caller) ask(ctx context.Context, body []byte) ([]byte, error) {
	answer := make(chan []byte, 1)
	c.mu.Lock()
	c.lastID = max(c.lastID+1, 1)
	id := c.lastID
	c.waiting[id] = answer
	c.mu.Unlock()
	defer c.Deliver(protocol.Message{ID: id}) // forgets an ask that was given up

	if c.out.Send(protocol.Message{Kind: protocol.Ask, ID: id, Body: body}) != nil {
		return nil, errClientGone
	}
	select {
	case body := <-answer:
		return body, nil
	case <-c.gone:
		return nil, errClientGone
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type kernel struct {
	caller *Caller
	steps  series
}

func (k kernel) Run(ctx context.Context, c *op.Chunk) (err error) {
	items := slices.Collect(c.Live())
	if len(items) == 0 {
		return nil
	}
	asked := note{Members: map[string]map[string]record.Member{}}
	for _, step := range k.steps {
		asked.Steps = append(asked.Steps, step.ID)
		if members, _ := step.Impl.(map[string]record.Member); len(members) > 0 && step.Opaque {
			asked.Members[step.ID] = members
		}
	}
	entries := make([]record.Entry, len(items))
	for i, it := range items {
		whole := k.steps.withTargets() && targets.Annotated(&it.Sample)
		entries[i] = entry(i, it.Sample, func(field string) bool { return whole || k.steps.reads(field) })
	}
	body := encode(entries, asked)
	if c.Wait(func() { body, err = k.caller.ask(ctx, body) }); err != nil {
		return err
	}
	results, answered, err := decode(body)
	if err != nil {
		return op.Fatal(fmt.Errorf("the client's answer is malformed: %w", err))
	}
	for _, f := range answered.Faults {
		if !slices.Contains(asked.Steps, f.Step) || f.Sample < 0 || f.Sample >= len(items) {
			return f.error()
		}
		items[f.Sample].Fail(f.Step, f.error())
	}
	for i, it := range items {
		count := 0
		for count < len(results) && int(results[count].Origin) == i {
			count++
		}
		if it.Live() && !k.apply(results[:count], c, it) {
			return op.Fatal(fmt.Errorf("the client gave %d results for one sample", count))
		}
		results = results[count:]
	}
	return nil
}

func (k kernel) apply(results []record.Entry, c *op.Chunk, it *op.Item) (fits bool) {
	switch {
	case k.steps[0].Kind == op.FlatMap:
		it.Children = make([]record.Sample, len(results))
		for i, result := range results {
			it.Children[i].Fields = it.Share().Fields
			k.merge(&it.Children[i], result, c)
		}
	case len(results) == 1:
		k.merge(&it.Sample, results[0], c)
	default:
		it.Dropped = true
		return len(results) == 0 && slices.ContainsFunc(k.steps, func(s *op.Step) bool { return s.Kind == op.Filter })
	}
	return true
}

func (k kernel) merge(into *record.Sample, result record.Entry, c *op.Chunk) {
	if k.steps.replaces() {
		into.Fields = into.Fields[:0]
	}
	for _, f := range result.Fields {
		if k.steps.writes(f.Name) {
			into.Set(f.Name, f.Value.CloneWith(c.Alloc))
		}
	}
}
