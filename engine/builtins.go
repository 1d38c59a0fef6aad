package engine

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/augment"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/image"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source"
)

func builtins() []op.Provider {
	return []op.Provider{
		plan.Provider(),
		source.Provider(),
		image.Provider(),
		augment.Provider(),
	}
}
