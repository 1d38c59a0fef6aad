// Package source holds the built-in sources: folders of files, text, tables and shards.
package source

import (
	"context"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
)

// Provider returns the built-in sources.
func Provider() op.Provider {
	return op.Provider{Sources: []op.Source{imageFolder(), files()}}
}

func pathsParam() op.Param {
	return op.Param{
		Name: "path", Type: op.Paths, Required: true,
		Doc: "A file, folder, glob, brace range or URL, or a list of them.",
	}
}

func list(ctx context.Context, paths []string, env op.Env, keep func(name string, named bool) bool) (*storage.Listing, error) {
	return storage.Expand(ctx, paths, storage.Options{Dir: env.Dir, Keep: keep})
}

// hasExtension ignores case, and takes extensions with or without their dot.
func hasExtension(name string, extensions []string) bool {
	return slices.ContainsFunc(extensions, func(want string) bool {
		want = strings.TrimPrefix(want, ".")
		start := len(name) - len(want)
		return start > 0 && name[start-1] == '.' && strings.EqualFold(name[start:], want)
	})
}

func schemaOf(spec op.Spec) record.Schema {
	schema := record.Schema{}
	for _, port := range spec.Writes {
		schema = schema.With(port.Field, port.Type)
	}
	return schema
}
