package scaffold

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/cedar-engine/cedar-engine/engine/toolchain"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
	"github.com/cedar-engine/cedar-engine/registry"
	"github.com/cedar-engine/cedar-engine/wasmhost"
)

// BundleOptions say what is published along with a plugin.
type BundleOptions struct {
	Assets    map[string]string // paths by name
	Platforms map[string]string // the same program for other machines, by os/architecture
	// Project means that a script's whole folder is the plugin's.
	Project bool
	// CaseFiles are the paths that the plugin's cases read.
	CaseFiles []string
	Scratch   string // a folder that outlives the push
	Log       *slog.Logger
}

// RefuseDev returns an error for a dev build, which must not be published.
func (p Plugin) RefuseDev() error {
	if module, _ := p.read(); toolchain.IsDev(module) {
		return usagef("%s is a dev build, which is slow and is not for publishing: push the project's folder, or build without --dev", p.Path)
	}
	return nil
}

// Bundle readies the plugin for a registry. It starts a subprocess once, to record its Specs.
func (p Plugin) Bundle(ctx context.Context, options BundleOptions) (b registry.Bundle, err error) {
	for name, path := range options.Assets {
		if !fs.ValidPath(name) || strings.ContainsAny(name, `/\`) || name == "." {
			return b, usagef("%q cannot name an asset that is published: use a plain word", name)
		} else if _, err := os.Stat(path); err != nil {
			return b, usagef("asset %s: %w", name, err)
		}
		b.Assets = append(b.Assets, registry.File{Name: "assets/" + name + "/" + filepath.Base(path), Asset: name, Path: path})
	}
	if len(options.Platforms) > 0 && len(p.command) != 1 {
		return b, usagef("--platform is for a native program, with --subprocess; this plugin runs on all platforms")
	}
	switch len(p.command) {
	case 0:
		b.Runtime = registry.Wasm
		if b.Code, err = p.stamped(ctx, options); err != nil {
			return b, err
		}
		specs, err := Plugin{Path: b.Code[""][0].Path}.Specs(ctx, options.Log)
		if err == nil {
			err = p.describe(&b, specs, options)
		}
		return b, err
	case 1:
		b.Runtime = registry.Program
		b.Code, err = p.programs(options.Platforms)
	default:
		b.Runtime = registry.Python
		b.Code, err = p.scripts(options.Project)
	}
	if err != nil {
		return b, err
	}
	specs, err := p.ask(ctx, options.Log, options.Assets)
	if err == nil {
		b.Protocol = pluginrpc.Version
		b.Specs, err = json.Marshal(specs)
	}
	if err == nil {
		err = p.describe(&b, specs, options)
	}
	return b, err
}

// stamped gives the module its Specs if it lacks them, so that it can be inspected without running.
func (p Plugin) stamped(ctx context.Context, options BundleOptions) (map[string][]registry.File, error) {
	module, err := os.ReadFile(p.Path)
	if err == nil {
		err = wasmhost.Check(module)
	}
	if err != nil {
		return nil, usagef("%s: %w (a native program needs --subprocess)", p.Path, err)
	}
	file := registry.File{Name: wasmFile, Path: p.Path}
	if _, err = wasmhost.Specs(module); errors.Is(err, wasmhost.ErrNotStamped) {
		if module, err = wasmhost.Stamp(ctx, module, wasmOptions(options.Log)); err == nil {
			file.Path = filepath.Join(options.Scratch, wasmFile)
			err = os.WriteFile(file.Path, module, 0o600)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.Path, err)
	}
	return map[string][]registry.File{"": {file}}, nil
}

func (p Plugin) programs(others map[string]string) (map[string][]registry.File, error) {
	code := map[string][]registry.File{runtime.GOOS + "/" + runtime.GOARCH: {{Name: nativeFile, Path: p.Path}}}
	for platform, path := range others {
		if parts := strings.Split(platform, "/"); len(parts) != 2 || parts[0] == "" || parts[1] == "" || platform != strings.ToLower(platform) {
			return nil, usagef("%q is not a platform such as linux/arm64", platform)
		}
		code[platform] = []registry.File{{Name: nativeFile, Path: path}}
	}
	return code, nil
}

// scripts lists the script, and then a project's other Python files, among them its copy of the SDK.
func (p Plugin) scripts(project bool) (map[string][]registry.File, error) {
	files := []registry.File{{Name: filepath.Base(p.Path), Path: p.Path}}
	if !project {
		return map[string][]registry.File{"": files}, nil
	}
	dir := filepath.Dir(p.Path)
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch path := filepath.Join(dir, name); {
		case err != nil || name == "." || name == files[0].Name:
			return err
		case entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || exists(filepath.Join(path, "pyvenv.cfg"))):
			return fs.SkipDir
		case !entry.IsDir() && filepath.Ext(name) == ".py":
			files = append(files, registry.File{Name: name, Path: path})
		}
		return nil
	})
	return map[string][]registry.File{"": files}, err
}
