// Package toolchain compiles a plugin's project to Wasm, and knows when that has to be done again.
package toolchain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/filelock"
	"github.com/cedar-engine/cedar-engine/wasmhost"
)

// The files that a build writes to a project's folder. The lock is there only while it runs.
const (
	ModuleFile = "plugin.wasm"
	lockFile   = ".cedar-build.lock"
)

type language struct {
	name string
	// markers are patterns for files, any of which makes a folder a project in this language.
	markers []string
	// sources are the extensions of the files in the project's folder that a build may read.
	sources []string
	// compile is nil for a language that runs only as a subprocess.
	compile func(*builder, context.Context) ([]byte, error)
}

// languages are in the order of detection: a project may have a helper script in a later language.
var languages = []language{
	{"rust", []string{"Cargo.toml"}, []string{".rs", ".toml", ".lock"}, (*builder).rust},
	{"assemblyscript", []string{"asconfig.json"}, []string{".ts", ".mjs"}, (*builder).assemblyScript},
	{"go", []string{"go.mod", "*.go"}, []string{".go", ".s", ".mod", ".sum"}, (*builder).goWasm},
	{"python", []string{"plugin.py"}, nil, nil},
	{"c", []string{"*.c"}, []string{".c", ".h"}, (*builder).c},
}

func detect(dir string) (language, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return language{}, err
	}
	for _, l := range languages {
		for _, marker := range l.markers {
			if slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
				found, _ := filepath.Match(marker, entry.Name())
				return found
			}) {
				return l, nil
			}
		}
	}
	return language{}, fmt.Errorf("the folder %q is not a plugin project: it has no Cargo.toml, asconfig.json, plugin.py, Go or C files. "+
		"`cedar-engine plugin new` makes one", dir)
}

// Language names that of the project in dir.
func Language(dir string) (string, error) {
	l, err := detect(dir)
	return l.name, err
}

// Build compiles the project in dir, and loads the result in the real host. It writes plugin.wasm only
// if that succeeds, and returns its content.
func Build(ctx context.Context, dir string, options Options) ([]byte, error) {
	b, err := newBuilder(dir, options)
	if err != nil {
		return nil, err
	}
	unlock, err := b.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	return b.build(ctx)
}

// Module returns the path of the module that a document's plugin names. That is ref itself, unless ref is a
// project's folder. A build runs the project's code outside any sandbox, so a foreign document gets none.
func Module(ctx context.Context, doc *pipeline.Document, ref string, log *slog.Logger) (string, error) {
	dir, err := storage.Resolve(doc.Dir, ref)
	if err != nil {
		return ref, nil // Reading the module reports it.
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return ref, nil
	}
	if doc.Foreign {
		return "", fmt.Errorf("%s is a folder, and a server or worker builds no project: keep the project on your own machine, or name its %s", ref, ModuleFile)
	}
	return refresh(ctx, dir, log)
}

// refresh builds a project's module if it is missing or its sources have changed. A dev build stays
// one. Of several processes that call it at once, one builds.
func refresh(ctx context.Context, dir string, log *slog.Logger) (string, error) {
	var messages bytes.Buffer
	b, err := newBuilder(dir, Options{Output: &messages, Log: log})
	if err != nil {
		return "", err
	}
	path := filepath.Join(b.dir, ModuleFile)
	// A folder that is up to date needs no compiler, and may be read-only.
	if module, _ := os.ReadFile(path); b.isCurrent(module) {
		return path, nil
	}
	unlock, err := b.lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	module, _ := os.ReadFile(path)
	if b.isCurrent(module) {
		return path, nil
	}
	b.Dev = IsDev(module)
	b.Log.Info("building " + dir)
	if _, err := b.build(ctx); err != nil {
		return "", fmt.Errorf("building %s:\n%s%w", dir, &messages, err)
	}
	return path, nil
}

// IsDev reports whether a module was built with Options.Dev.
func IsDev(module []byte) bool { return wasmhost.Section(module, wasmhost.DevSection) != nil }

// lock is in the project's folder, so that it also holds between machines that share that.
func (b *builder) lock(ctx context.Context) (unlock func(), err error) {
	path := filepath.Join(b.dir, lockFile)
	for {
		file, err := filelock.TryLock(path, 0o666)
		if err == nil {
			return func() {
				_ = os.Remove(path) // One that is left does no harm.
				file.Close()
			}, nil
		}
		if !errors.Is(err, filelock.ErrHeld) {
			return nil, fmt.Errorf("the project has to be built, but its folder cannot be written: %w", err)
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(50 * time.Millisecond):
		}
	}
}
