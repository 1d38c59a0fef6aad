package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/advice"
)

// Provider describes the steps that a plan carries out itself. Every Catalog needs it.
func Provider() op.Provider {
	return op.Provider{Operators: append(orderOperators(), batchOperator())}
}

// Build makes the logical plan of a document, and checks it against what the source declares. It
// reads no data. Pad says whether short batches are padded where the document is silent.
func Build(doc *pipeline.Document, catalog *op.Catalog, env op.Env, pad bool) (*Plan, error) {
	b := builder{catalog: catalog, plan: &Plan{env: env, Batch: Batch{Pad: pad}}}
	if err := b.source(doc.Source); err != nil {
		return nil, err
	}
	nodes, err := b.nodes(doc.Steps)
	if err != nil {
		return nil, err
	}
	for _, n := range nodes {
		if err := b.place(n); err != nil {
			return nil, n.Written.Wrap(err)
		}
	}
	b.plan.Hoist()
	b.plan.LaneShare = b.plan.Batch.Size
	return b.plan, b.plan.Rebind()
}

type builder struct {
	catalog *op.Catalog
	plan    *Plan
}

func (b builder) source(written pipeline.Step) error {
	source, ok := b.catalog.Source(written.Op)
	if !ok {
		return b.unknown("source", written)
	}
	params, err := written.Args.Params(source.Spec.Params)
	if err != nil {
		return inStep(written, err)
	}
	schema := record.Schema{Open: source.Spec.Opaque}
	for _, port := range source.Spec.Writes {
		schema = schema.With(port.Field, port.Type)
	}
	b.plan.Source = Source{Written: written, Source: source, Params: params, Info: op.DatasetInfo{Schema: schema}}
	return nil
}

func (b builder) unknown(what string, written pipeline.Step) error {
	var names []string
	for _, spec := range b.catalog.Specs() {
		if (spec.Kind == op.Reader) == (what == "source") {
			names = append(names, spec.Name)
		}
	}
	if what == "operator" {
		return written.Pos.Errorf("%w", advice.UnknownOperator(written.Op, append(names, pipeline.AnyOrder)))
	}
	return written.Pos.Errorf("%w", op.Unknown(what, written.Op, names))
}

// inStep adds the step's id to an error that already has its place.
func inStep(written pipeline.Step, err error) error {
	if placed, ok := errors.AsType[*pipeline.Error](err); ok {
		return placed.Errorf("%s: %w", written.ID, placed.Err)
	}
	return written.Wrap(err)
}

// nodes resolves a list of steps, with any_order groups spread out in place.
func (b builder) nodes(steps []pipeline.Step) ([]*Node, error) {
	var nodes []*Node
	for _, written := range steps {
		if written.Op == pipeline.AnyOrder {
			members, err := b.group(written)
			if err != nil {
				return nil, err
			}
			nodes = append(nodes, members...)
			continue
		}
		n, err := b.node(written)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, n)
	}
	for i, n := range nodes {
		if j := slices.IndexFunc(nodes[i:], n.MustFollow); j >= 0 {
			return nil, n.Written.Wrap(fmt.Errorf("it cannot come after %s: only steps inside one any_order move", nodes[i+j].ID))
		}
	}
	return nodes, nil
}

func (b builder) node(written pipeline.Step) (*Node, error) {
	operator, ok := b.catalog.Operator(written.Op)
	if !ok {
		return nil, b.unknown("operator", written)
	}
	params, err := written.Args.Params(operator.Spec.Params)
	if err != nil {
		return nil, inStep(written, err)
	}
	n := &Node{ID: written.ID, Written: written, Operator: operator, Params: params}
	if n.Children, err = b.nodes(written.Steps); err != nil {
		return nil, err
	}
	for _, child := range n.Children {
		if !child.OneToOne() {
			return nil, child.Written.Wrap(fmt.Errorf("only a map can stand inside %s", n.ID))
		}
	}
	return n, nil
}

// group returns the members of an any_order in the order nearest to the written one that `after` allows.
func (b builder) group(written pipeline.Step) ([]*Node, error) {
	if written.Field != "" {
		return nil, written.Wrap(errors.New("`field` belongs on the steps inside it"))
	}
	var waiting, ordered []*Node
	for _, member := range written.Steps {
		if member.Op == pipeline.AnyOrder {
			return nil, member.Wrap(errors.New("one any_order cannot hold another; use `after` to order some of its steps"))
		}
		n, err := b.node(member)
		if err != nil {
			return nil, err
		}
		if !n.OneToOne() && n.Kind() != op.Filter {
			return nil, member.Wrap(errors.New("only maps and filters can stand inside any_order"))
		}
		n.Group = written.ID
		waiting = append(waiting, n)
	}
	for len(waiting) > 0 {
		i := slices.IndexFunc(waiting, func(n *Node) bool { return !slices.ContainsFunc(waiting, n.MustFollow) })
		if i < 0 {
			return nil, waiting[0].Written.Wrap(fmt.Errorf("`after` forms a circle among %q", IDs(waiting)))
		}
		ordered = append(ordered, waiting[i])
		waiting = slices.Delete(waiting, i, i+1)
	}
	return ordered, nil
}

// place puts the next node into its part of the plan.
func (b builder) place(n *Node) (err error) {
	p := b.plan
	switch {
	case p.Batch.Size > 0:
		if !n.OneToOne() {
			return errors.New("only a map can follow batch; move this step before it")
		}
		p.BatchSteps = append(p.BatchSteps, n)
	case n.Is(batchName):
		p.Batch, err = newBatch(n, p.Batch.Pad)
	default:
		if err = n.checkPlace(p.Steps); n.ChoosesBy() != "" {
			n.earlier = IDs(p.Steps)
		}
		p.Steps = append(p.Steps, n)
	}
	return err
}

// Empty returns a plan with no source and no steps.
func Empty(env op.Env) *Plan { return &Plan{env: env} }

// NewNode makes a step for the plan's Steps, bound to samples of the given types. It does not add it.
func (p *Plan) NewNode(written pipeline.Step, catalog *op.Catalog, in record.Schema) (*Node, error) {
	n, err := builder{catalog, p}.node(written)
	if err != nil {
		return nil, err
	}
	n.In = in
	if n.Step, err = p.bind(n, in, false); err != nil {
		return nil, err
	}
	return n, nil
}
