package wasmhost

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/cedar-engine/cedar-engine/wasmhost/internal/meter"
	wf "github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmfile"
)

// primeWazero makes wazero look up its own version, which it then keeps in a global with no lock.
var primeWazero = sync.OnceFunc(func() { _ = wazero.NewRuntime(context.Background()).Close(context.Background()) })

func (p *Plugin) compile(ctx context.Context, m *wf.Module, cacheDir string) error {
	primeWazero()
	metered, err := p.meter(m)
	if err != nil {
		return err
	}
	// A folder for each module lets a damaged entry, which wazero only reports, be thrown away. It
	// also shows that this very code came from a valid module, which is slow to prove again.
	dir := filepath.Join(cacheDir, fmt.Sprintf("%x", sha256.Sum256(metered)))
	known := cacheDir != "" && markUsed(dir)
	if !known {
		if err := meter.Validate(ctx, m); err != nil {
			return err
		}
	}
	// wazero heeds cancellation only when it has several workers.
	ctx = experimental.WithCompilationWorkers(ctx, max(2, runtime.GOMAXPROCS(0)))
	wasi := importsFrom(m, wasiModule)
	if cacheDir == "" {
		return p.startRuntime(ctx, metered, wasi)
	}
	if !known {
		defer evict(cacheDir, cacheSize)
	}
	if p.cache, err = wazero.NewCompilationCacheWithDir(dir); err == nil {
		if err = p.startRuntime(ctx, metered, wasi); err == nil || ctx.Err() != nil {
			return err
		}
		err = errors.Join(err, os.RemoveAll(dir))
	}
	p.log.to.Debug("compiling a Wasm plugin without the cache", "error", err)
	p.cache = nil
	return p.startRuntime(ctx, metered, wasi)
}

func (p *Plugin) meter(m *wf.Module) ([]byte, error) {
	limits := meter.Limits{StackBytes: p.limits.Stack, TableEntries: p.limits.Table}
	if m.Custom(DevSection) == nil {
		return meter.Rewrite(m, limits)
	}
	metered, offsets, err := meter.RewriteWithOffsets(m, limits)
	p.debug = newDebugInfo(m, offsets)
	return metered, err
}

// startRuntime leaves nothing open if it fails.
func (p *Plugin) startRuntime(ctx context.Context, metered []byte, wasi bool) (err error) {
	config := wazero.NewRuntimeConfig()
	if p.cache != nil {
		config = config.WithCompilationCache(p.cache)
	}
	p.runtime = wazero.NewRuntimeWithConfig(ctx, config)
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the compiler failed on it: %v", r)
		}
		if err != nil {
			err = errors.Join(err, p.closeRuntime())
		}
	}()
	if wasi {
		if _, err := wasi_snapshot_preview1.Instantiate(ctx, p.runtime); err != nil {
			return err
		}
	}
	for module, functions := range hostModules {
		if err := defineImports(ctx, p.runtime, module, functions); err != nil {
			return err
		}
	}
	p.compiled, err = p.runtime.CompileModule(ctx, metered)
	return err
}

func (p *Plugin) closeRuntime() error {
	ctx := context.Background()
	err := p.runtime.Close(ctx)
	if p.cache != nil {
		err = errors.Join(err, p.cache.Close(ctx))
	}
	return err
}
