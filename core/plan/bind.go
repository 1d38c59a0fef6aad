package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/targets"
)

// Rebind binds every step to the types that now reach it, and fails if any do not fit.
func (p *Plan) Rebind() error {
	return bindLookingAhead(slices.Concat(p.Steps, p.BatchSteps), p.bindSteps)
}

// bindLookingAhead calls bind, which binds the nodes in order. If later steps decide what an earlier one does, it tells
// that one and binds them again. So values depend on the order of the steps, and not on how they are fused, cached or placed.
func bindLookingAhead(nodes []*Node, bind func() error) error {
	for _, n := range nodes {
		n.Round, n.Drafted = nil, false
	}
	if err := bind(); err != nil {
		return err
	}
	if rounds, drafts := markRounding(nodes), markDrafts(nodes); !rounds && !drafts {
		return nil
	}
	return bind()
}

func (p *Plan) bindSteps() error {
	if err := p.bindAll(p.Steps, p.Source.Info.Schema, false); err != nil {
		return err
	}
	p.Batch.In = p.SampleSchema()
	if len(p.Steps) > 0 {
		p.Batch.In = schemaAfter(p.Steps[len(p.Steps)-1])
	}
	p.Batch.padding = paddingOf(p.Steps, p.Batch.In)
	if err := p.Batch.check(p.Batch.In); err != nil {
		return err
	}
	if p.CacheAfter != "" && (p.CachePoint() < 0 || p.CachePoint() > p.Cacheable()) {
		return fmt.Errorf("the results of %s cannot be cached: only those before the first random step can", p.CacheAfter)
	}
	batches := p.Batch.schema(p.SampleSchema())
	batches.Mirrors = p.Batch.In.Mirrors
	return p.bindAll(p.BatchSteps, batches, true)
}

func (p *Plan) bindAll(nodes []*Node, in record.Schema, batched bool) error {
	for _, n := range nodes {
		step, err := p.bind(n, in, batched)
		if err != nil {
			return err
		}
		n.In, n.Step, n.batched, in = in, step, batched, step.Out
		if !batched {
			in = schemaAfter(n)
		}
	}
	return nil
}

// Try binds one of the plan's nodes to other types, and changes nothing.
func (p *Plan) Try(n *Node, in record.Schema) (*op.Step, error) {
	unrounded := *n // In another place it may not end a chain.
	unrounded.Round = nil
	return p.bind(&unrounded, in, slices.Contains(p.BatchSteps, n))
}

func (p *Plan) bind(n *Node, in record.Schema, batched bool) (*op.Step, error) {
	if n.Kind() == op.BatchMap && !batched {
		return nil, n.Written.Wrap(errors.New("it works on whole batches, so it must come after batch"))
	}
	step, err := bindPaths(n.Operator.Bind, op.Config{
		ID: n.ID, Field: n.Written.Field, Fields: n.Written.Fields, Params: n.Params, In: in, Batched: batched, BatchSize: p.LaneShare, Lanes: p.Lanes,
		Children: len(n.Children), SourcePaths: p.Source.paths(), Env: p.env, Round: n.Round, Drafted: n.Drafted, ItemLists: p.itemLists(n),
		Compose: func(inner record.Schema, from, to int) (*op.Step, error) {
			if inner.Mirrors == nil {
				inner.Mirrors = in.Mirrors
			}
			return p.compose(n.ID, cloneNodes(n.Children[from:to]), inner, batched)
		},
	})
	if err != nil {
		return nil, n.Written.Wrap(err)
	}
	if step.Foreign() && n.Kind() != op.Composite {
		targets.Declare(step, in)
		if err := targets.CheckMoved(step, in); err != nil {
			return nil, n.Written.Wrap(err)
		}
	}
	if step.Out.Mirrors == nil {
		step.Out.Mirrors = in.Mirrors
	}
	return step, nil
}

// itemLists is as in op.Config.
func (p *Plan) itemLists(stream *Node) (fields []string) {
	if stream.Kind() != op.Stream {
		return nil
	}
	var search func(nodes []*Node)
	search = func(nodes []*Node) {
		for _, n := range nodes {
			if n == nil { // A remote worker's plan has gaps.
				continue
			}
			if spec := n.Operator.Spec; spec.Itemwise {
				fields = append(fields, spec.FieldName(spec.Reads[0], n.Written.Field))
			} else {
				search(n.Children)
			}
		}
	}
	search(p.Steps)
	return fields
}

// compose binds the steps that a composite holds, and returns them as one.
func (p *Plan) compose(id string, nodes []*Node, in record.Schema, batched bool) (*op.Step, error) {
	if err := bindLookingAhead(nodes, func() error { return p.bindAll(nodes, in, batched) }); err != nil {
		return nil, err
	}
	whole := &op.Step{ID: id, Kind: op.Map, Out: outOf(nodes, in), Place: op.Builtin}
	whole.Deterministic, whole.Pointwise, whole.Chains = true, true, true
	for _, n := range nodes {
		s := n.Step
		whole.Reads, whole.Writes = union(whole.Reads, s.Reads), union(whole.Writes, s.Writes)
		whole.Optional = union(whole.Optional, s.Optional)
		whole.Opaque = whole.Opaque || s.Opaque
		whole.Deterministic = whole.Deterministic && s.Deterministic
		whole.Pointwise = whole.Pointwise && s.Pointwise
		whole.Chains = whole.Chains && s.Chains && n.Round == nil
		whole.Cost += n.Cost()
		whole.Assets += s.Assets
		if s.Place != op.Builtin && whole.Place != op.Subprocess {
			whole.Place = s.Place
		}
	}
	units := p.Units(nodes)
	whole.Kernel = op.KernelFunc(func(ctx context.Context, c *op.Chunk) error {
		// What an inner step leaves in a field is not what the batch gets.
		if outer := c.Memory; outer != nil {
			c.Memory = withoutSlots{outer}
			defer func() { c.Memory = outer }()
		}
		for _, u := range units {
			if err := u.Kernel.Run(ctx, c); err != nil {
				return err
			}
		}
		return nil
	})
	return whole, nil
}

type withoutSlots struct{ op.Memory }

func (withoutSlots) Slot(*op.Item, string, record.DType, record.Shape) []byte { return nil }

func (m withoutSlots) Reserve(bytes int64) error { return (&op.Chunk{Memory: m.Memory}).Reserve(bytes) }

func (m withoutSlots) Wait(f func()) { (&op.Chunk{Memory: m.Memory}).Wait(f) }

func (m withoutSlots) Yield() {
	if worker, ok := m.Memory.(interface{ Yield() }); ok {
		worker.Yield()
	}
}

func union(a, b []string) []string {
	for _, name := range b {
		if !slices.Contains(a, name) {
			a = append(a, name)
		}
	}
	return a
}

// Cost is the step's declared work per input byte.
func (n *Node) Cost() float64 {
	if n.Step.Cost == 0 {
		return 1
	}
	return n.Step.Cost
}
