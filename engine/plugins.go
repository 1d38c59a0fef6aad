package engine

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/engine/toolchain"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/augment"
	"github.com/cedar-engine/cedar-engine/registry"
)

// assemble makes the catalog of the built-ins, the caller's providers and the document's plugins.
func assemble(ctx context.Context, doc *Document, setup *core.Setup, extra []op.Provider) (*op.Catalog, io.Closer, error) {
	catalog, err := newCatalog(extra)
	if err != nil {
		return nil, nil, err
	}
	plugins, failures := addPlugins(ctx, catalog, doc, setup)
	if failures != nil {
		_ = plugins.Close() // The first error is the one to act on.
		return nil, nil, failures[0]
	}
	return catalog, plugins, nil
}

func newCatalog(extra []op.Provider) (*op.Catalog, error) {
	catalog := &op.Catalog{}
	for _, provider := range append(builtins(catalog), extra...) {
		if err := catalog.Add("", augment.WithWarps(provider)); err != nil {
			return nil, err
		}
	}
	return catalog, nil
}

// addPlugins adds each plugin that loads, and returns the errors of the rest.
func addPlugins(ctx context.Context, catalog *op.Catalog, doc *Document, setup *core.Setup) (_ io.Closer, failures []error) {
	// Plugins load side by side, since each may spend seconds compiling or importing.
	providers, errs := make([]op.Provider, len(doc.Plugins)), make([]error, len(doc.Plugins))
	loaded := &closers{all: make([]io.Closer, len(doc.Plugins))}
	var loading sync.WaitGroup
	for i, p := range doc.Plugins {
		loading.Go(func() {
			provider, closer, err := loadPlugin(ctx, doc, p, setup.PluginEnv(p.Name), setup.Workers())
			if errs[i] = err; err == nil {
				providers[i], loaded.all[i] = provider, closer
			}
		})
	}
	loading.Wait()
	for i, p := range doc.Plugins {
		err := errs[i]
		if err == nil {
			err = catalog.Add(p.Name, augment.WithWarps(providers[i]))
		}
		if err == nil {
			continue
		}
		if _, placed := errors.AsType[*DocumentError](err); !placed && ctx.Err() == nil {
			err = p.Pos.Errorf("plugin %s: %w", p.Name, err)
		}
		failures = append(failures, err)
	}
	return loaded, failures
}

// loadPlugin picks the host for a plugin. No more than workers calls reach it at a time.
func loadPlugin(ctx context.Context, doc *Document, p pipeline.Plugin, env op.Env, workers int) (op.Provider, io.Closer, error) {
	switch {
	case registry.IsReference(p.Ref):
		return loadPublished(ctx, doc, p, env, workers)
	case p.Pinning != pipeline.Pinning{}:
		return op.Provider{}, nil, errors.New("lock, locked and offline are only for a plugin from a registry")
	case p.Command != nil:
		return loadSubprocess(ctx, p, env, workers, nil)
	}
	var err error
	if p.Ref, err = toolchain.Module(ctx, doc, p.Ref, env.Log); err != nil {
		return op.Provider{}, nil, err
	}
	return loadWasm(ctx, doc, p, env, nil)
}

type closers struct {
	once sync.Once
	all  []io.Closer
}

func (c *closers) Close() (err error) {
	c.once.Do(func() {
		for _, closer := range c.all {
			if closer != nil {
				err = errors.Join(err, closer.Close())
			}
		}
	})
	return err
}
