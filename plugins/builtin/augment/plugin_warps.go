package augment

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
)

// ErrBadWarp is the fault of a plugin whose matrix or size cannot be used.
var ErrBadWarp = picture.ErrBadWarp

// WithWarps returns a plugin's provider in which each warp operator is a step of the image kernels.
func WithWarps(p op.Provider) op.Provider {
	p.Operators = slices.Clone(p.Operators)
	for i, o := range p.Operators {
		// The catalog reports a faulty Spec, which must reach it unchanged.
		if o.Spec.Warp && o.Spec.Check() == nil {
			p.Operators[i].Spec = o.Spec.InPipeline()
			p.Operators[i].Bind = func(cfg op.Config) (*op.Step, error) { return picture.BindPluginWarp(o, cfg) }
		}
	}
	return p
}
