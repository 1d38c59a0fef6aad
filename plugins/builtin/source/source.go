// Package source holds the built-in sources: folders of files, text, tables and shards.
package source

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/array"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/coco"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/csv"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/jsonl"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/parquet"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/ranges"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/text"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/tfrecord"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/tokens"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/webdataset"
)

// Provider returns the built-in sources, and the steps that read files and parse JSON and NumPy's arrays.
func Provider() op.Provider {
	sources := []op.Source{
		imageFolder(), videoFolder(), files(), text.Source(), jsonl.Source(), csv.Source(), parquet.Source(), parquet.ArrowSource(),
		webdataset.Source(), tfrecord.Source(), tokens.Source(), coco.Source(),
	}
	// Python takes parameters by position too, so a source that gains one lists exclude itself, before it.
	exclude := find.ExcludeParam()
	for i, s := range sources {
		if !slices.ContainsFunc(s.Spec.Params, func(p op.Param) bool { return p.Name == exclude.Name }) {
			sources[i].Spec.Params = append(s.Spec.Params, exclude)
		}
	}
	return op.Provider{Operators: []op.Operator{jsonl.Operator(), array.Operator(), readFile()}, Sources: sources}
}

// FromFormats makes a source of each format, such as those of a Wasm plugin.
func FromFormats(formats ...op.Format) []op.Source {
	var sources []op.Source
	for _, format := range formats {
		sources = append(sources, ranges.Source(format))
	}
	return sources
}
