package engine

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/engine/published"
	"github.com/cedar-engine/cedar-engine/registry"
)

// loadPublished fetches a plugin, and hands its verified files to the host that local ones go to.
func loadPublished(ctx context.Context, doc *Document, p pipeline.Plugin, env op.Env, workers int) (provider op.Provider, closer io.Closer, err error) {
	plugin, err := published.Fetch(ctx, doc, p, env.Log)
	if err != nil {
		return op.Provider{}, nil, err
	}
	if p.Command = published.Command(plugin); p.Command != nil {
		p.Ref = ""
		provider, closer, err = loadSubprocess(ctx, p, env, workers, plugin.Files)
	} else {
		p.Ref = plugin.Files[0].Path
		provider, closer, err = loadWasm(ctx, p, env, plugin.Files)
	}
	if _, placed := errors.AsType[*DocumentError](err); err != nil && !placed {
		err = fmt.Errorf("%s: %w", plugin.Reference, err)
	}
	return provider, closer, err
}

// addAssets adds the assets that came with a plugin to its settings. The document's own come first.
func addAssets(settings op.Params, bundled []registry.File) {
	for _, file := range bundled {
		if file.Asset == "" {
			continue
		}
		if !settings.Has("assets") {
			settings["assets"] = map[string]any{}
		}
		if assets, ok := settings["assets"].(map[string]any); ok && assets[file.Asset] == nil {
			assets[file.Asset] = file.Path
		}
	}
}
