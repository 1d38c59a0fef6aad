package scaffold

import (
	"context"
	"path/filepath"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/engine/toolchain"
	"github.com/cedar-engine/cedar-engine/wasmhost"
)

// BuildOptions are the settings of one build.
type BuildOptions struct {
	toolchain.Options
	// Subprocess asks for a program and not a Wasm module, where the language offers both.
	Subprocess bool
}

// Build compiles the project, and loads the result in the real host.
func (p *Project) Build(ctx context.Context, options BuildOptions) (Plugin, []op.Spec, error) {
	if options.Subprocess || p.language.interpreted {
		return p.subprocess(ctx, options)
	}
	module, err := toolchain.Build(ctx, p.Dir, options.Options)
	if err != nil {
		return Plugin{}, nil, err
	}
	specs, err := wasmhost.Specs(module)
	return Plugin{Path: filepath.Join(p.Dir, wasmFile)}, specs, err
}

func (p *Project) subprocess(ctx context.Context, options BuildOptions) (Plugin, []op.Spec, error) {
	if p.language.command == nil {
		return Plugin{}, nil, usagef("projects in %s build only as Wasm; those in go and python can be subprocesses", p.language.name)
	}
	dir, err := filepath.Abs(p.Dir)
	if err != nil {
		return Plugin{}, nil, err
	}
	command, err := p.language.command(ctx, dir, options.Options)
	if err != nil {
		return Plugin{}, nil, err
	}
	plugin := Plugin{Path: filepath.Join(p.Dir, filepath.Base(command[len(command)-1])), command: command}
	specs, err := plugin.Specs(ctx, options.Log)
	return plugin, specs, err
}
