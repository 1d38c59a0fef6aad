package exec

import (
	"cmp"
	"context"
	"math"

	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Tracer takes single samples through steps one by one, outside any run, to show or measure them.
type Tracer struct {
	Program
	Seed uint64
	CPU  CPU
	// Budget, if set, bounds the samples that are traced at once.
	Budget *memory.Budget
	// Counting is as in op.Chunk.
	Counting bool
}

// Trace calls visit after the source and after each of the plan's first n steps, until no sample is left.
// A stream step sees this sample alone. Items are good only during the call.
func (t Tracer) Trace(ctx context.Context, ref feed.Ref, n int, visit func(step string, items []op.Item)) error {
	c := &op.Chunk{Items: []op.Item{{Index: ref.Index}}, Counting: t.Counting}
	w := &worker{Executor: &Executor{Config: Config{CPU: t.CPU}, life: ctx}}
	w.arena = memory.Arena{Pool: &memory.Pool{}, Budget: cmp.Or(t.Budget, &memory.Budget{Limit: math.MaxInt64})}
	c.Memory = w
	defer w.arena.Pool.Trim()
	defer w.arena.Reset()
	source := &program{plan: t.Plan, dataset: t.Dataset, info: t.Dataset.Info(), unread: plan.Unread(t.Plan.Steps)}
	get := func() { read(ctx, source, c, t.Seed, func(*op.Item) feed.Ref { return ref }) }
	if !source.info.Computes {
		w.waitingFor = &w.spent.Read
		get()
		w.waitingFor = nil
	}
	if err := t.CPU.Acquire(ctx); err != nil {
		return err
	}
	defer t.CPU.Release()
	if source.info.Computes {
		get()
	}
	visit(op.SourceStep, c.Items)
	for i, node := range t.Plan.Steps[:n] {
		if countLive(c) == 0 || ctx.Err() != nil {
			break
		}
		if node.Kind() == op.Stream {
			drain(node, c)
		} else {
			s := newStage(t.Plan.Units([]*plan.Node{node}), false, t.Instrument)
			s.units[0].unread = plan.UnreadAfter(node, t.Plan.Steps[i+1:])
			s.units[0].apply(ctx, c)
		}
		w.arena.EndStep()
		w.arena.Sweep(c.Items)
		visit(node.ID, c.Items)
	}
	return ctx.Err()
}

// drain pushes a chunk through a new stream, and flushes that.
func drain(node *plan.Node, c *op.Chunk) {
	var items []op.Item
	emit := func(s record.Sample) { items = append(items, op.Item{Sample: s.Share()}) }
	stream := node.Step.NewStream()
	guard(node.ID, c, func() error {
		for it := range c.Live() {
			if err := stream.Push(it.Share(), emit); err != nil {
				return err
			}
		}
		return stream.Flush(emit)
	})
	if countLive(c) > 0 {
		c.Items = items
	}
}
