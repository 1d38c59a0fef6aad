package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/engine/published"
	"github.com/cedar-engine/cedar-engine/internal/requirements"
	"github.com/cedar-engine/cedar-engine/plugins/subprocess"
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
		if err = checkDependencies(ctx, p, env, plugin.Dependencies); err == nil {
			provider, closer, err = loadSubprocess(ctx, p, env, workers, plugin.Files)
		}
	} else {
		p.Ref = plugin.Files[0].Path
		provider, closer, err = loadWasm(ctx, doc, p, env, plugin.Files)
	}
	if _, placed := errors.AsType[*DocumentError](err); err != nil && !placed {
		err = fmt.Errorf("%s: %w", plugin.Reference, err)
	}
	return provider, closer, err
}

// checkDependencies asks the plugin's interpreter, with the variables that the document gives it.
func checkDependencies(ctx context.Context, p pipeline.Plugin, env op.Env, dependencies []string) error {
	settings, err := p.Settings(subprocess.Settings())
	if err != nil {
		return err
	}
	variables := slices.Clone(env.Environ)
	if variables == nil {
		variables = os.Environ()
	}
	given, _ := settings["env"].(map[string]any)
	for name, value := range given {
		variables = append(variables, fmt.Sprintf("%s=%v", name, value))
	}
	return requirements.Check(ctx, p.Command[0], dependencies, variables)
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
