package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/engine/toolchain"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source"
	"github.com/cedar-engine/cedar-engine/registry"
	"github.com/cedar-engine/cedar-engine/wasmhost"
)

func loadWasm(ctx context.Context, doc *Document, p pipeline.Plugin, env op.Env, bundled []registry.File) (op.Provider, io.Closer, error) {
	settings, err := p.Settings([]op.Param{{Name: "limits", Type: op.Any}, {Name: "assets", Type: op.Any}})
	if err != nil {
		return op.Provider{}, nil, err
	}
	addAssets(settings, bundled)
	options := wasmhost.Options{CacheDir: filepath.Join(storage.CacheDir(), "wasm"), Log: env.Log, Memory: env.Memory}
	if options.Limits, err = wasmLimits(settings); err != nil {
		return op.Provider{}, nil, err
	}
	if options.Assets, err = readAssets(settings, env.Dir, options.Limits.Memory); err != nil {
		return op.Provider{}, nil, err
	}
	module, err := readUpTo(env.Dir, p.Ref, options.Limits.ModuleSize)
	if err != nil {
		return op.Provider{}, nil, fmt.Errorf("%w; %s", err, insteadOfWasm(p.Ref, nil))
	}
	if toolchain.IsDev(module) {
		dev := p.Ref + " is a dev build; `cedar-engine plugin build` without --dev makes a faster one"
		if doc.Pinning.Locked {
			return op.Provider{}, nil, errors.New(dev + ", which a locked run needs")
		}
		if env.Log != nil {
			env.Log.Warn(dev)
		}
	}
	plugin, err := wasmhost.Load(ctx, module, options)
	if err != nil && !bytes.HasPrefix(module, []byte("\x00asm")) {
		err = fmt.Errorf("%w; %s", err, insteadOfWasm(p.Ref, module))
	}
	if err != nil {
		return op.Provider{}, nil, fmt.Errorf("%s: %w", p.Ref, err)
	}
	provider := plugin.Provider()
	provider.Sources = source.FromFormats(plugin.Formats()...)
	return provider, plugin, nil
}

// insteadOfWasm says how to name a plugin whose path leads to no module.
func insteadOfWasm(path string, content []byte) string {
	switch {
	case filepath.Ext(path) == ".py":
		return fmt.Sprintf("a Python plugin takes a `command` in place of a path: [python3, %s]", path)
	case bytes.HasPrefix(content, []byte("\x7fELF")), bytes.HasPrefix(content, []byte("#!")):
		return fmt.Sprintf("a program takes a `command` in place of a path: [%s]", path)
	case filepath.Ext(path) == "" && content == nil:
		return "a plugin in a registry needs a version, as in acme/aug:1.2, and `cedar-engine plugin build DIR` makes DIR/plugin.wasm"
	}
	return "`cedar-engine plugin build DIR` makes DIR/plugin.wasm"
}

// mapping returns a setting that must be a map, if it is there.
func mapping(settings op.Params, name, example string) (map[string]any, error) {
	m, ok := settings[name].(map[string]any)
	if !ok && settings.Has(name) {
		return nil, fmt.Errorf("%s must be a map such as %s", name, example)
	}
	return m, nil
}

func wasmLimits(settings op.Params) (l wasmhost.Limits, err error) {
	const count, size, duration = "a count such as 1000", "a size such as 64MiB", "a time such as 30s"
	known := map[string]struct {
		form string
		into *int64
	}{
		"time": {duration, (*int64)(&l.Time)}, "memory": {size, &l.Memory}, "table": {count, &l.Table},
		"stack": {size, &l.Stack}, "output": {size, &l.Output}, "log_rate": {count, &l.LogRate},
		"module_size": {size, &l.ModuleSize},
	}
	given, err := mapping(settings, "limits", "{time: 30s, memory: 1GiB}")
	for _, name := range slices.Sorted(maps.Keys(given)) {
		limit, ok := known[name]
		if !ok {
			return l, op.Unknown("limit", name, slices.Collect(maps.Keys(known)))
		}
		if *limit.into = parseAmount(given[name], limit.form == duration); *limit.into <= 0 {
			return l, fmt.Errorf("limits.%s must be %s, above zero, not %v", name, limit.form, given[name])
		}
	}
	return l.WithDefaults(), err
}

// parseAmount reads bytes, a count, or nanoseconds, where a bare number is seconds. It returns 0
// for anything else.
func parseAmount(value any, isTime bool) int64 {
	text := fmt.Sprint(value)
	if !isTime {
		n, _ := humanize.ParseBytes(text)
		return int64(min(n, math.MaxInt64-1))
	}
	if _, hasUnit := value.(string); !hasUnit {
		text += "s"
	}
	d, _ := time.ParseDuration(text)
	return int64(d)
}

func readAssets(settings op.Params, dir string, memory int64) (map[string][]byte, error) {
	paths, err := mapping(settings, "assets", "{vocab: vocab.txt}")
	assets := map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		path, ok := paths[name].(string)
		if !ok {
			return nil, fmt.Errorf("asset %s must be a path, not %v", name, paths[name])
		}
		if assets[name], err = readUpTo(dir, path, memory); err != nil {
			return nil, fmt.Errorf("asset %s: %w", name, err)
		}
		if int64(len(assets[name])) > memory {
			return nil, fmt.Errorf("asset %s is larger than the plugin's memory; raise limits.memory", name)
		}
	}
	return assets, err
}

// readUpTo stops one byte past the limit, which is enough to refuse the file.
func readUpTo(dir, path string, limit int64) ([]byte, error) {
	path, err := storage.Resolve(dir, path)
	if err != nil {
		return nil, err
	}
	if storage.IsURL(path) {
		return nil, fmt.Errorf("%s is not a local file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit+1))
}
