package exec

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// read fills a chunk from the source.
func read(ctx context.Context, p *program, c *op.Chunk, seed uint64, ref func(*op.Item) feed.Ref) {
	if p.info.Random {
		for it := range c.Live() {
			it.Seed = ref(it).Seed(seed, uint64(it.Index))
		}
	}
	c.LeaveUnread = p.unread
	guard(op.SourceStep, c, func() error { return p.dataset.Read(ctx, c, p.plan.Source.Wants) })
	for it := range c.Live() {
		it.Seed = ref(it).KeySeed(seed, it.Key)
	}
}

// guard turns the failure of a whole call into a failure of each item, which is not skipped.
func guard(step string, c *op.Chunk, call func() error) {
	var err error
	func() {
		defer func() {
			if r := recover(); r != nil {
				err = op.Fatal(fmt.Errorf("panic: %v\n%s", r, debug.Stack()))
			}
		}()
		err = call()
	}()
	if err == nil {
		return
	}
	if !op.IsFatal(err) {
		err = op.Transient(err)
	}
	for it := range c.Live() {
		it.Fail(step, err)
	}
}

// apply runs one unit, and replaces each item of a flat-map by its children.
func (u *unit) apply(ctx context.Context, c *op.Chunk) {
	c.LeaveUnread = u.unread
	guard(u.name, c, func() error { return u.kernel.Run(ctx, c) })
	last := u.nodes[len(u.nodes)-1]
	if last.Kind() != op.FlatMap {
		return
	}
	salt := op.Salt(last.ID)
	var items []op.Item
	for i := range c.Items {
		parent := &c.Items[i]
		if !parent.Live() {
			items = append(items, op.Item{Sample: record.Sample{Key: parent.Key}, Index: parent.Index, Slot: parent.Slot,
				Dropped: parent.Dropped, Err: parent.Err, FailedStep: parent.FailedStep})
			continue
		}
		for n, child := range parent.Children {
			child.Key, child.Seed = parent.Key, op.Derive(op.Derive(parent.Seed, salt), uint64(n))
			items = append(items, op.Item{Sample: child, Index: parent.Index, Slot: parent.Slot})
		}
	}
	c.Items = items
}

func countLive(c *op.Chunk) (n int) {
	for range c.Live() {
		n++
	}
	return n
}

// Compile returns what applies consecutive steps of a plan, none of them a stream step, to a caller's chunks.
func Compile(p *plan.Plan, nodes []*plan.Node) func(context.Context, *op.Chunk) {
	s := newStage(p.Units(nodes), false, nil)
	return func(ctx context.Context, c *op.Chunk) {
		for i := range s.units {
			s.units[i].apply(ctx, c)
		}
	}
}
