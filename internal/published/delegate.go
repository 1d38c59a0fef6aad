package published

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/registry"
)

// Puller stores a plugin that its policy accepts, where this process can read it.
type Puller func(ctx context.Context, reference string) (*registry.Plugin, error)

var delegate atomic.Pointer[Puller]

// Delegate makes every later Fetch of the process go through pull. It is for a tenant's process, which has no
// network and writes no lock file.
func Delegate(pull Puller) { delegate.Store(&pull) }

// fetchThrough reads no lock file unless it is named, since a client pins references from its own before it sends them.
func fetchThrough(ctx context.Context, pull Puller, doc *pipeline.Document, p pipeline.Plugin) (*registry.Plugin, error) {
	reference, pinned, err := registry.Lock{}.Pin(p.Ref)
	if err == nil && !pinned && (p.Pinning.Lock != "" || doc.Pinning.Lock != "") {
		reference, pinned, err = pinFromRoots(doc, p)
	}
	if err != nil {
		return nil, err
	}
	if !pinned && (doc.Pinning.Locked || p.Pinning.Locked) {
		return nil, errors.New("the run is locked, and no lock file pins it: run `cedar-engine lock` on the pipeline")
	}
	return pull(ctx, reference)
}

func pinFromRoots(doc *pipeline.Document, p pipeline.Plugin) (reference string, pinned bool, err error) {
	path, err := lockPath(doc, p)
	if err == nil {
		path, err = storage.Resolve(doc.Dir, path)
	}
	if err != nil {
		return "", false, err
	}
	lock, err := registry.ReadLock(path)
	if err != nil {
		return "", false, err
	}
	return lock.Pin(p.Ref)
}
