package scaffold

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source"
	"github.com/cedar-engine/cedar-engine/plugins/subprocess"
	"github.com/cedar-engine/cedar-engine/wasmhost"
)

// Plugin is a built plugin: a Wasm module, or the program or script of a subprocess.
type Plugin struct {
	Path    string
	command []string // nil for a Wasm module
}

func wasmOptions(log *slog.Logger) wasmhost.Options {
	return wasmhost.Options{Log: log, CacheDir: filepath.Join(storage.CacheDir(), "wasm")}
}

// Open starts the plugin in its real host, with one worker. Assets are paths by name.
func (p Plugin) Open(ctx context.Context, env op.Env, assets map[string]string) (op.Provider, io.Closer, error) {
	open := p.openWasm
	if p.command != nil {
		open = p.openSubprocess
	}
	loaded, err := open(ctx, env, assets)
	if err != nil {
		return op.Provider{}, nil, fmt.Errorf("%s: %w", p.Path, err)
	}
	provider := loaded.Provider()
	if module, ok := loaded.(*wasmhost.Plugin); ok {
		provider.Sources = source.FromFormats(module.Formats()...)
	}
	return provider, loaded, nil
}

type loaded interface {
	Provider() op.Provider
	io.Closer
}

func (p Plugin) openWasm(ctx context.Context, env op.Env, assets map[string]string) (loaded, error) {
	module, err := p.read()
	if err != nil {
		return nil, err
	}
	options := wasmOptions(env.Log)
	options.Memory, options.Assets = env.Memory, map[string][]byte{}
	for name, path := range assets {
		if options.Assets[name], err = os.ReadFile(path); err != nil {
			return nil, fmt.Errorf("asset %s: %w", name, err)
		}
	}
	return wasmhost.Load(ctx, module, options)
}

// read stops one byte past the host's limit, which is enough for the host to refuse the file.
func (p Plugin) read() ([]byte, error) {
	file, err := os.Open(p.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, wasmhost.Limits{}.WithDefaults().ModuleSize+1))
}

func (p Plugin) openSubprocess(ctx context.Context, env op.Env, assets map[string]string) (loaded, error) {
	absolute := map[string]any{}
	for name, path := range assets {
		var err error
		if absolute[name], err = filepath.Abs(path); err != nil {
			return nil, err
		}
	}
	settings, err := op.NewParams(subprocess.Settings(), map[string]any{"assets": absolute})
	if err != nil {
		return nil, err
	}
	return subprocess.Load(ctx, subprocess.Config{Name: filepath.Base(p.Path), Command: p.command, Settings: settings, Env: env})
}

// Specs lists the plugin's sources and operators. It runs none of a stamped module's code.
func (p Plugin) Specs(ctx context.Context, log *slog.Logger) ([]op.Spec, error) {
	if p.command == nil {
		module, err := p.read()
		if err != nil {
			return nil, &UsageError{err}
		}
		if specs, err := wasmhost.Specs(module); err == nil {
			return specs, nil
		}
	}
	return p.ask(ctx, log, nil)
}

// ask starts the plugin to get its Specs.
func (p Plugin) ask(ctx context.Context, log *slog.Logger, assets map[string]string) ([]op.Spec, error) {
	provider, closer, err := p.Open(ctx, op.Env{Dir: filepath.Dir(p.Path), Log: log}, assets)
	if err != nil {
		return nil, err
	}
	var catalog op.Catalog
	err = catalog.Add("", provider)
	return catalog.Specs(), errors.Join(err, closer.Close())
}

// Find returns the plugin at path, which is a Wasm module, a Python script, or a project that it builds.
// If the options ask for a subprocess, any other file is a program.
func Find(ctx context.Context, path string, options BuildOptions) (Plugin, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return Plugin{}, usagef("name a project, a Wasm module or a Python script: %w", err)
	case info.IsDir():
		project, err := Open(path)
		if err != nil {
			return Plugin{}, err
		}
		plugin, _, err := project.Build(ctx, options)
		return plugin, err
	case filepath.Ext(path) == ".py":
		command, err := pythonCommand(ctx, path)
		return Plugin{path, command}, err
	case options.Subprocess:
		program, err := filepath.Abs(path)
		return Plugin{path, []string{program}}, err
	}
	return Plugin{Path: path}, nil
}
