package subprocess

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
)

// step is one use of an operator or a source.
type step struct {
	id    string
	spec  op.Spec
	setup *pluginrpc.Setup
}

func (p *Plugin) bind(spec op.Spec, cfg op.Config) (*op.Step, error) {
	bound, err := op.NewStep(spec, cfg)
	if err != nil {
		return nil, err
	}
	s, err := p.newStep(spec, cfg)
	if err != nil {
		return nil, err
	}
	if bound.Assets, err = p.files.ofParams(spec, cfg); err != nil {
		return nil, err
	}
	bound.Place, bound.Kernel, bound.Fuser, bound.Impl = op.Subprocess, newKernel(p.pool, s), fuser{p.pool}, s
	return bound, nil
}

func (p *Plugin) newStep(spec op.Spec, cfg op.Config) (step, error) {
	if cfg.Params == nil {
		cfg.Params = op.Params{}
	}
	params, err := json.Marshal(cfg.Params)
	if err != nil {
		return step{}, fmt.Errorf("its parameters cannot be sent to a subprocess: %w", err)
	}
	setup := &pluginrpc.Setup{Operator: spec.Name, Salt: op.Salt(cfg.ID), Params: params, Field: cfg.Field, Fields: cfg.Fields, Batched: cfg.Batched}
	if len(spec.Reads) > 0 {
		setup.Field = cmp.Or(cfg.Field, cfg.Fields[spec.Reads[0].Field])
	}
	if spec.Opaque && spec.Structs && !cfg.Batched {
		setup.Members = cfg.In.Members()
	}
	key := digest(spec.Name, cfg.ID, params, cfg.Field, fmt.Sprint(cfg.Batched, setup.Members, cfg.Fields))

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.steps[key] == nil {
		setup.Step = len(p.steps)
		p.steps[key] = setup
	}
	return step{id: cfg.ID, spec: spec, setup: p.steps[key]}, nil
}

func (s step) field(port op.Port) string {
	return op.Config{Field: s.setup.Field, Fields: s.setup.Fields}.NameOf(s.spec, port)
}

// replacesSample reports whether the step's result is a whole sample.
func (s step) replacesSample() bool {
	return s.spec.Kind == op.Reader || s.spec.Opaque && s.spec.Kind != op.Filter
}

// fuser lets adjacent steps of one plugin share a round trip.
type fuser struct{ pool *pool }

func (f fuser) Fuse(run []*op.Step) (op.Fused, int) {
	var steps []step
	for _, s := range run {
		if s.Kind == op.FlatMap {
			break
		}
		steps = append(steps, s.Impl.(step))
	}
	if len(steps) < 2 {
		return op.Fused{}, 0
	}
	return op.Fused{Kernel: newKernel(f.pool, steps...)}, len(steps)
}
