package worker

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/registry"
	"github.com/cedar-engine/cedar-engine/service/bundle"
)

var errNoPrograms = errors.New("a worker runs subprocess plugins, such as Python functions, only if it is started with --allow-subprocess")

// openHost opens a loader's document under this worker's own settings.
func (w *Worker) openHost(ctx context.Context, manifest bundle.Manifest, dir string) (*engine.Host, error) {
	store := w.config.Store.Dir()
	if w.config.Vet == nil && !isFolder(dir) {
		dir = store // A subprocess needs some folder to start in.
	}
	doc, err := manifest.Document(store, dir)
	if err != nil {
		return nil, err
	}
	doc.Tuning = pipeline.Tuning{CacheDir: w.config.CacheDir, CacheDisk: w.config.CacheDisk}
	var refused []error
	doc.Plugins = slices.DeleteFunc(doc.Plugins, func(p pipeline.Plugin) bool {
		// A loader sends what it has pulled, so a reference that is left stands for a program that it held back.
		isProgram := p.Command != nil || registry.IsReference(p.Ref) && w.config.Vet == nil
		if isProgram && !w.config.Programs {
			refused = append(refused, p.Pos.Errorf("plugin %s: %w", p.Name, errNoPrograms))
		}
		return isProgram && !w.config.Programs
	})
	options := engine.Options{Shared: w.config.Shared, Log: w.config.Log, Revisions: manifest.Revisions}
	if w.config.Vet != nil {
		if err := w.config.Vet(ctx, doc, &options); err != nil {
			return nil, err
		}
	}
	host, err := engine.OpenHost(ctx, doc, options)
	if err == nil {
		host.Failures = append(refused, host.Failures...)
	}
	return host, err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() && filepath.IsAbs(path)
}

type hostKey [sha256.Size]byte

func keyOf(manifest bundle.Manifest, dir string) hostKey {
	text, _ := json.Marshal([]any{manifest, dir}) // It has just come from JSON.
	return sha256.Sum256(text)
}

// hosts lets the loaders of one document, such as a job's ranks, share its plugins and its listing.
type hosts struct {
	mu   sync.Mutex
	open map[hostKey]*sharedHost
}

type sharedHost struct {
	get   func() (*engine.Host, error)
	users int
}

// acquire calls open unless another loader has. The last release closes the host, or forgets its failure.
func (h *hosts) acquire(key hostKey, open func() (*engine.Host, error)) (_ *engine.Host, release func(), err error) {
	h.mu.Lock()
	if h.open == nil {
		h.open = map[hostKey]*sharedHost{}
	}
	if h.open[key] == nil {
		h.open[key] = &sharedHost{get: sync.OnceValues(open)}
	}
	shared := h.open[key]
	shared.users++
	h.mu.Unlock()

	host, err := shared.get()
	release = func() {
		h.mu.Lock()
		shared.users--
		last := shared.users == 0
		if last {
			delete(h.open, key)
		}
		h.mu.Unlock()
		if last && host != nil {
			_ = host.Close() // No loader is left to tell.
		}
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return host, release, nil
}
