package wasmhost

import (
	"github.com/cedar-engine/cedar-engine/core/op"
)

// step is an operator bound to fields.
type step struct {
	plugin *Plugin
	spec   *op.Spec
	*setup
	// reads and writes are the sample's names for the Spec's ports.
	reads, writes []string
	// streamEnd, if set, gets getrandom's stream as each call leaves it.
	streamEnd *op.Rand
}

func (p *Plugin) bind(operator int, cfg op.Config) (*op.Step, error) {
	spec := &p.specs[operator]
	bound, err := op.NewStep(*spec, cfg)
	if err != nil {
		return nil, err
	}
	s := &step{plugin: p, spec: spec}
	for _, port := range spec.Reads {
		s.reads = append(s.reads, cfg.NameOf(*spec, port))
	}
	for _, port := range spec.Writes {
		s.writes = append(s.writes, cfg.NameOf(*spec, port))
	}
	if s.setup, err = p.checkedSetup(operator, cfg); err != nil {
		return nil, err
	}
	bound.Place, bound.Kernel, bound.Impl = op.Wasm, kernel{s}, s
	if !spec.Opaque && spec.Kind != op.FlatMap && !p.random {
		bound.Fuser = fuser{}
	}
	return bound, nil
}

// fuser joins steps of any modules.
type fuser struct{}

func (fuser) Fuse(run []*op.Step) (op.Fused, int) {
	steps, notes := make(kernel, len(run)), map[string]string{}
	for i, s := range run {
		steps[i] = s.Impl.(*step)
		if i > 0 && steps[i].plugin == steps[i-1].plugin {
			notes[s.ID] = "same call"
		} else if i > 0 {
			notes[s.ID] = "guest to guest"
		}
	}
	return op.Fused{Kernel: steps, Notes: notes}, len(run)
}

// swap exchanges the first port's name with the step's `field`. It maps an opaque operator's names
// to the sample's, and back.
func (s *step) swap(name string) string {
	switch {
	case len(s.reads) == 0:
	case name == s.reads[0]:
		return s.spec.Reads[0].Field
	case name == s.spec.Reads[0].Field:
		return s.reads[0]
	}
	return name
}
