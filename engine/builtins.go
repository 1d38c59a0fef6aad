package engine

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/augment"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/image"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/mix"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/sequence"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/table"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/video"
)

func builtins(catalog *op.Catalog) []op.Provider {
	return []op.Provider{
		plan.Provider(),
		source.Provider(),
		mix.Provider(catalog),
		table.Provider(),
		sequence.Provider(),
		image.Provider(),
		augment.Provider(),
		video.Provider(),
		audio.Provider(),
		text.Provider(),
	}
}
