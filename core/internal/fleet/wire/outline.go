package wire

import (
	"errors"

	"github.com/cedar-engine/cedar-engine/core/internal/stages"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/core/plan"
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
	ID          string                  `json:"id"`
	In          record.Schema           `json:"in"`
	Fingerprint string                  `json:"fingerprint"`
	Libraries   string                  `json:"libraries"`
	Round       map[string]record.DType `json:"round,omitzero"`
	Drafted     bool                    `json:"drafted,omitzero"`
	// Former belongs to In, whose JSON leaves it out.
	Former map[string]record.Member `json:"former,omitempty"`
}

// OutlineOf describes a plan for Follow.
func OutlineOf(p *plan.Plan) Outline {
	o := Outline{Fields: p.Source.Fields, Fuse: p.Fuse, Lanes: p.Lanes, LaneShare: p.LaneShare}
	for _, n := range p.Steps {
		o.Steps = append(o.Steps, outlinedStep{n.ID, n.In, n.Fingerprint(), n.Libraries(), n.Round, n.Drafted, n.In.Former})
	}
	return o
}

// Follow binds the outlined steps from this machine's copy of the document. A step that cannot give the
// same bytes here is nil in the plan's Steps, and has the reason at its place in refusals.
func (o Outline) Follow(doc *pipeline.Document, catalog *op.Catalog, env op.Env) (p *plan.Plan, refusals []string) {
	p = plan.Empty(env)
	p.Source.Fields, p.Fuse, p.Lanes, p.LaneShare = o.Fields, o.Fuse, o.Lanes, o.LaneShare
	p.Steps, refusals = make([]*plan.Node, len(o.Steps)), make([]string, len(o.Steps))
	for i, s := range o.Steps {
		var err error
		if p.Steps[i], err = s.follow(p, catalog, doc.Steps); err != nil {
			refusals[i] = err.Error()
		}
	}
	return p, refusals
}

func (s outlinedStep) follow(p *plan.Plan, catalog *op.Catalog, steps []pipeline.Step) (*plan.Node, error) {
	written, ok := findWritten(steps, s.ID)
	if _, known := catalog.Operator(written.Op); !ok || !known {
		return nil, errors.New("the worker lacks it, or may not run it")
	}
	s.In.Former = s.Former
	n, err := p.NewNode(written, catalog, s.In)
	if err == nil && (s.Round != nil || s.Drafted) {
		n.Drafted = s.Drafted
		err = p.SetRound(n, s.Round)
	}
	switch {
	case err != nil:
		return nil, err
	case stages.Stays(n) != "":
		return nil, errors.New(stages.Stays(n))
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
