package published

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/registry"
)

// LockExtension ends the name of a pipeline's lock file.
const LockExtension = ".lock"

// lockPath is the lock file of one of a document's plugins.
func lockPath(doc *pipeline.Document, p pipeline.Plugin) (string, error) {
	if p.Pinning.Lock != "" {
		return storage.Resolve(doc.Dir, p.Pinning.Lock)
	}
	name := filepath.Base(doc.Path)
	return cmp.Or(doc.Pinning.Lock, filepath.Join(doc.Dir, strings.TrimSuffix(name, filepath.Ext(name))+LockExtension)), nil
}

// Pinned returns an entry's reference with the digest that its lock file has for it, if any. It refuses one
// without a digest if the run is locked.
func Pinned(doc *pipeline.Document, p pipeline.Plugin) (reference string, pinned bool, err error) {
	path, err := lockPath(doc, p)
	if err != nil {
		return "", false, err
	}
	lock, err := registry.ReadLock(path)
	if err != nil {
		return "", false, err
	}
	reference, pinned, err = lock.Pin(p.Ref)
	if err == nil && !pinned && (doc.Pinning.Locked || p.Pinning.Locked || isSet("CEDAR_LOCKED")) {
		err = fmt.Errorf("the run is locked, and %s does not pin %s: run `cedar-engine lock` on the pipeline, "+
			"or in Python give ce.plugin() a lock= file and run once unlocked", filepath.Base(path), p.Ref)
	}
	return reference, pinned, err
}

// Fetch returns the plugin that an entry of a document means. A lock file that the entry itself names
// gains it on first use, since a pipeline that is built in code has no file to run `lock` on.
func Fetch(ctx context.Context, doc *pipeline.Document, p pipeline.Plugin, log *slog.Logger) (*registry.Plugin, error) {
	if pull := delegate.Load(); pull != nil {
		return (*pull)(ctx, p.Ref)
	}
	client, err := Client(log, doc.Pinning.Offline || p.Pinning.Offline)
	if err != nil {
		return nil, err
	}
	reference, pinned, err := Pinned(doc, p)
	if err != nil {
		return nil, err
	}
	plugin, err := Pull(ctx, client, reference)
	if err != nil || pinned {
		return plugin, err
	}
	if p.Pinning.Lock == "" {
		log.Info(fmt.Sprintf("plugin %s is not locked; today it is %s@%s", p.Name, plugin.Reference, plugin.Digest))
		return plugin, nil
	}
	path, err := lockPath(doc, p)
	if err != nil {
		return nil, err
	}
	// Of ranks that start together the first decides, in case the tag moves meanwhile.
	var lock registry.Lock
	if err := registry.UpdateLock(path, func(l registry.Lock) { l[p.Ref], lock = cmp.Or(l[p.Ref], plugin.Digest), l }); err != nil {
		return nil, err
	}
	return Pull(ctx, client, p.Ref+"@"+lock[p.Ref])
}

// Pin is one entry of a lock file, after Lock.
type Pin struct {
	File, Reference string
	Plugin          *registry.Plugin
	Was             string // its digest before, if it had one
}

// Check gets a document as it would run with the new pins. If it fails, no lock file changes.
type Check func(pinned *pipeline.Document, pins []Pin) error

// LockDocument pins and stores all of a document's plugins from registries. Its own lock file loses
// the entries that it no longer uses. One that an entry names may serve other pipelines, and loses none.
// The check may be nil, and runs only if a pin changes.
func LockDocument(ctx context.Context, client *registry.Client, doc *pipeline.Document, update bool, check Check) (pins []Pin, err error) {
	own, _ := lockPath(doc, pipeline.Plugin{})
	references := map[string][]string{own: nil}
	for _, p := range doc.Plugins {
		if registry.IsReference(p.Ref) {
			path, err := lockPath(doc, p)
			if err != nil {
				return nil, err
			}
			references[path] = append(references[path], p.Ref)
		}
	}
	var changes []*lockChange
	for _, path := range slices.Sorted(maps.Keys(references)) {
		change, err := resolveLock(ctx, client, path, references[path], update)
		if err != nil {
			return nil, err
		}
		changes = append(changes, change)
		pins = append(pins, change.pins...)
	}
	if check != nil && slices.ContainsFunc(pins, Pin.Changed) {
		if err := check(withPins(doc, pins), pins); err != nil {
			return nil, err
		}
	}
	for _, change := range changes {
		if err := change.write(change.path == own); err != nil {
			return nil, err
		}
	}
	return pins, nil
}

// withPins copies a document, with digests in its references.
func withPins(doc *pipeline.Document, pins []Pin) *pipeline.Document {
	pinned := *doc
	pinned.Plugins = slices.Clone(doc.Plugins)
	for i, p := range doc.Plugins {
		path, _ := lockPath(doc, p) // Without one, it has no pin either.
		for _, pin := range pins {
			if pin.File == path && pin.Reference == p.Ref {
				pinned.Plugins[i].Ref = pin.Plugin.Reference + "@" + pin.Plugin.Digest
			}
		}
	}
	return &pinned
}

// LockFile stores, and may update, all that a lock file pins.
func LockFile(ctx context.Context, client *registry.Client, path string, update bool) ([]Pin, error) {
	lock, err := registry.ReadLock(path)
	if err != nil {
		return nil, err
	}
	change, err := resolveLock(ctx, client, path, slices.Collect(maps.Keys(lock)), update)
	if err != nil {
		return nil, err
	}
	return change.pins, change.write(false)
}

// lockChange is what a lock file is to pin, all of which is in the store.
type lockChange struct {
	path       string
	old, fresh registry.Lock
	pins       []Pin
}

func resolveLock(ctx context.Context, client *registry.Client, path string, references []string, update bool) (*lockChange, error) {
	old, err := registry.ReadLock(path)
	if err != nil {
		return nil, err
	}
	change := &lockChange{path: path, old: old, fresh: registry.Lock{}}
	slices.Sort(references)
	for _, written := range slices.Compact(references) {
		reference, _, err := old.Pin(written)
		if err != nil {
			return nil, err
		} else if update {
			reference = written
		}
		plugin, err := Pull(ctx, client, reference)
		if err != nil {
			return nil, err
		}
		change.fresh[written] = plugin.Digest
		change.pins = append(change.pins, Pin{path, written, plugin, old[written]})
	}
	return change, nil
}

func (c *lockChange) write(prune bool) error {
	if maps.Equal(c.old, c.fresh) {
		return nil // The file may be read-only.
	}
	return registry.UpdateLock(c.path, func(lock registry.Lock) {
		if prune {
			clear(lock)
		}
		maps.Copy(lock, c.fresh)
	})
}

// Changed reports whether the pin is new, or has moved.
func (p Pin) Changed() bool { return p.Was != p.Plugin.Digest }

func (p Pin) String() string {
	text := p.Reference
	if _, tag, _ := strings.Cut(filepath.Base(p.Plugin.Reference), ":"); !strings.HasPrefix(p.Reference+"@", p.Plugin.Reference+"@") {
		text += " (" + tag + ")"
	}
	text += " is " + p.Plugin.Digest
	if p.Was != "" && p.Was != p.Plugin.Digest {
		text += ", and was " + p.Was
	}
	return text
}
