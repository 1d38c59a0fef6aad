package tenant

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/registry"
	"github.com/cedar-engine/cedar-engine/service/bundle"
	"github.com/cedar-engine/cedar-engine/service/session"
	"github.com/cedar-engine/cedar-engine/service/wire"
	"github.com/cedar-engine/cedar-engine/wasmhost"
)

var errCommand = errors.New("a server runs no `command` of a tenant's; build the plugin as Wasm, " +
	"or have the operator install it and write " + wire.InstalledScheme + "NAME")

// budget leaves a part of the memory quota for what no budget counts, as the process is killed at the quota.
func (s setup) budget() int64 { return s.Memory / 10 * 7 }

func (s setup) cacheMemory() int64 {
	if s.Memory == 0 {
		return s.Cache
	}
	return min(s.Cache, s.budget()/4*3)
}

func (s setup) parse(d session.Document) (*engine.Document, error) {
	doc, err := d.Parse()
	if err != nil || len(d.Bundle) == 0 {
		return doc, err
	}
	var manifest bundle.Manifest
	if err := json.Unmarshal(d.Bundle, &manifest); err != nil {
		return nil, fmt.Errorf("the list of uploads is malformed: %w", err)
	}
	if manifest.HasPrograms() {
		return nil, &engine.DocumentError{Err: errCommand}
	}
	return doc, manifest.Apply(doc, s.Uploads, s.forwarded())
}

// vet checks plugins and tuning. Paths and URLs are checked where they are used, since many come from the data.
func (s setup) vet(_ context.Context, doc *engine.Document, options *engine.Options) error {
	doc.Foreign = true
	for i, p := range doc.Plugins {
		var err error
		if doc.Plugins[i], err = s.vetPlugin(p, doc.Dir); err != nil {
			return p.Pos.Errorf("plugin %s: %w", p.Name, err)
		}
	}
	if err := s.vetTuning(&doc.Tuning); err != nil {
		return pipeline.Pos{File: doc.Path}.Errorf("%w", err)
	}
	options.Workers, options.LocalRanks = min(options.Workers, s.Workers), 1
	return nil
}

func (s setup) vetPlugin(p pipeline.Plugin, dir string) (pipeline.Plugin, error) {
	name, isInstalled := strings.CutPrefix(p.Ref, wire.InstalledScheme)
	switch {
	case p.Command != nil:
		return p, errCommand
	case isInstalled:
		return s.install(p, name, dir)
	case s.RegistryOnly && !registry.IsReference(p.Ref):
		return p, errors.New("this tenant may run Wasm only from its registries; push the plugin to one")
	}
	return s.limitMemory(p)
}

// limitMemory keeps one Wasm instance from taking the process past its quota, which would end all of the tenant's jobs.
// A limit that is malformed is left for the engine to report.
func (s setup) limitMemory(p pipeline.Plugin) (pipeline.Plugin, error) {
	written, err := p.Written()
	limits, isMap := written["limits"].(map[string]any)
	if err != nil || s.Memory == 0 || (!isMap && written["limits"] != nil) {
		return p, err
	}
	if given, ok := limits["memory"]; ok {
		asked, _ := humanize.ParseBytes(fmt.Sprint(given))
		return p, pastQuota("limits.memory", int64(min(asked, math.MaxInt64)), "memory", s.Memory)
	}
	if (wasmhost.Limits{}).WithDefaults().Memory <= s.Memory/2 {
		return p, nil
	}
	lowered := map[string]any{"memory": fmt.Sprint(s.Memory / 2)}
	maps.Copy(lowered, limits)
	return p.With("limits", lowered)
}

// install gives an entry the operator's command. It allows no `env`, by which a tenant could load code of its own.
func (s setup) install(p pipeline.Plugin, name, dir string) (pipeline.Plugin, error) {
	installed, ok := s.Plugins[name]
	if !ok && len(s.Plugins) == 0 {
		return p, errors.New("the server's operator has installed no plugins for this tenant")
	} else if !ok {
		return p, op.Unknown("installed plugin", name, slices.Sorted(maps.Keys(s.Plugins)))
	}
	written, err := p.Written()
	if err != nil {
		return p, err
	}
	if _, ok := written["env"]; ok {
		return p, errors.New("only the server's operator can set the `env` of an installed plugin")
	}
	if assets, ok := written["assets"].(map[string]any); ok {
		for name, path := range assets {
			if assets[name], err = storage.Resolve(dir, fmt.Sprint(path)); err != nil {
				return p, fmt.Errorf("asset %s: %w", name, err)
			}
		}
		if p, err = p.With("assets", assets); err != nil {
			return p, err
		}
	}
	p.Ref, p.Command = "", installed.Command
	return p.With("env", installed.Env)
}

// vetTuning keeps a disk cache in the tenant's own folder, wherever the document would have it.
func (s setup) vetTuning(t *pipeline.Tuning) error {
	diskCache := s.Disk / 2 // The rest is for uploads, indexes and compiled modules.
	err := cmp.Or(
		pastQuota("tuning.memory", t.Memory, "memory", s.Memory),
		pastQuota("tuning.cache.memory", *cmp.Or(t.CacheMemory, new(int64)), "cache", cmp.Or(s.Cache, s.Memory)),
		pastQuota("tuning.cache.disk", t.CacheDisk, "disk", s.Disk))
	if t.Workers = min(t.Workers, s.Workers); t.CacheDir != "" {
		t.CacheDir = filepath.Join(s.Work, "results")
	}
	if t.CacheDir != "" && diskCache > 0 {
		t.CacheDisk = min(cmp.Or(t.CacheDisk, diskCache), diskCache)
	}
	return err
}

func pastQuota(setting string, asked int64, quota string, limit int64) error {
	if limit == 0 || asked <= limit {
		return nil
	}
	return fmt.Errorf("%s is %s, and this tenant's %s quota is %s; lower it or leave it out",
		setting, humanize.IBytes(uint64(asked)), quota, humanize.IBytes(uint64(limit)))
}
