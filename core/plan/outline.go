package plan

import (
	"errors"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Outline is what another machine needs, beside the document, to run a plan's Steps in the same order.
// It holds each step's input types, so that machine needs neither the source nor the steps before.
type Outline struct {
	Fields    []string       `json:"fields"`
	Steps     []outlinedStep `json:"steps"`
	Fuse      bool           `json:"fuse"`
	Lanes     int            `json:"lanes"`
	LaneShare int            `json:"lane_share"`
}

type outlinedStep struct {
	ID          string        `json:"id"`
	In          record.Schema `json:"in"`
	Fingerprint string        `json:"fingerprint"`
	Libraries   string        `json:"libraries"`
}

// Outline describes the plan for Follow.
func (p *Plan) Outline() Outline {
	o := Outline{Fields: p.Source.Fields, Fuse: p.Fuse, Lanes: p.Lanes, LaneShare: p.LaneShare}
	for _, n := range p.Steps {
		o.Steps = append(o.Steps, outlinedStep{n.ID, n.In, n.Fingerprint(), n.Libraries()})
	}
	return o
}

// Follow binds the outlined steps from this machine's copy of the document. A step that cannot give the
// same bytes here is nil in the plan's Steps, and has the reason at its place in refusals.
func (o Outline) Follow(doc *pipeline.Document, catalog *op.Catalog, env op.Env) (p *Plan, refusals []string) {
	p = &Plan{env: env, Source: Source{Fields: o.Fields}, Fuse: o.Fuse, Lanes: o.Lanes, LaneShare: o.LaneShare}
	p.Steps, refusals = make([]*Node, len(o.Steps)), make([]string, len(o.Steps))
	for i, s := range o.Steps {
		var err error
		if p.Steps[i], err = s.follow(builder{catalog, p}, doc.Steps); err != nil {
			refusals[i] = err.Error()
		}
	}
	return p, refusals
}

func (s outlinedStep) follow(b builder, steps []pipeline.Step) (*Node, error) {
	written, ok := findWritten(steps, s.ID)
	if _, known := b.catalog.Operator(written.Op); !ok || !known {
		return nil, errors.New("the worker lacks it, or may not run it")
	}
	n, err := b.node(written)
	if err != nil {
		return nil, err
	}
	n.In = s.In
	switch n.Step, err = b.plan.bind(n, s.In, false); {
	case err != nil:
		return nil, err
	case n.Stays() != "":
		return nil, errors.New(n.Stays())
	case n.Fingerprint() != s.Fingerprint:
		return nil, errors.New("the worker has other code or assets for it")
	case n.Libraries() != s.Libraries:
		return nil, errors.New("the worker has other versions of its libraries")
	}
	return n, nil
}

func findWritten(steps []pipeline.Step, id string) (pipeline.Step, bool) {
	for _, s := range steps {
		if s.ID == id {
			return s, true
		}
		if member, ok := findWritten(s.Steps, id); ok {
			return member, true
		}
	}
	return pipeline.Step{}, false
}

// Stays says why no other machine can run the step, or is empty if one can.
func (n *Node) Stays() string {
	switch {
	case n.Step.Kernel == nil || n.Kind() == op.Stream:
		return "it sees samples in order"
	case !slices.Contains([]op.Place{op.Builtin, op.Wasm, op.Subprocess}, n.Step.Place):
		return "it runs in the " + string(n.Step.Place)
	case n.opensFiles():
		return "it opens files that another machine may see differently"
	}
	return ""
}

// opensFiles reports whether the step has a path whose content its fingerprint may not cover.
func (n *Node) opensFiles() bool {
	hasPath := slices.ContainsFunc(n.Operator.Spec.Params, func(p op.Param) bool { return p.Type == op.Path || p.Type == op.Paths })
	return (hasPath && (n.Step == nil || n.Step.Assets == "")) || slices.ContainsFunc(n.Children, (*Node).opensFiles)
}
