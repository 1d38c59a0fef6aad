package engine

import (
	"context"
	"io"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/plugins/subprocess"
	"github.com/cedar-engine/cedar-engine/registry"
)

func loadSubprocess(ctx context.Context, p pipeline.Plugin, env op.Env, workers int, bundled []registry.File) (op.Provider, io.Closer, error) {
	settings, err := p.Settings(subprocess.Settings())
	if err != nil {
		return op.Provider{}, nil, err
	}
	addAssets(settings, bundled)
	plugin, err := subprocess.Load(ctx, subprocess.Config{
		Name: p.Name, Command: p.Command, ForkServer: p.ForkServer, Workers: workers, Settings: settings, Env: env,
	})
	if err != nil {
		return op.Provider{}, nil, err
	}
	return plugin.Provider(), plugin, nil
}
