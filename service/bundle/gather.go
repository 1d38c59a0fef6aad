package bundle

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/engine/published"
	"github.com/cedar-engine/cedar-engine/engine/toolchain"
	"github.com/cedar-engine/cedar-engine/internal/modelfiles"
	"github.com/cedar-engine/cedar-engine/registry"
)

// Options say what to gather. By default that is local Wasm modules, their assets and those of built-in steps.
type Options struct {
	// Everything adds commands and plugins from registries, which otherwise stay as written.
	Everything bool
	// Catalog describes the document's steps. By default it has only the built-ins.
	Catalog *op.Catalog
	// Revisions are those of the loader that has the document open. Without them, a model on the Hub stays as written.
	Revisions *op.Revisions
	// Log, if set, is told of the build of a plugin's project.
	Log *slog.Logger
}

// Bundle is a Manifest whose files are on this machine.
type Bundle struct {
	Manifest Manifest
	paths    map[string]string // by digest
}

// Open reads one of the manifest's files.
func (b *Bundle) Open(digest string) (io.ReadCloser, error) {
	path, ok := b.paths[digest]
	if !ok {
		return nil, fmt.Errorf("the pipeline has no file with the digest %.80q", digest)
	}
	return os.Open(path)
}

// WithoutPrograms returns the bundle for a side that runs none.
func (b *Bundle) WithoutPrograms() *Bundle {
	m := b.Manifest
	m.Plugins = maps.Clone(m.Plugins)
	maps.DeleteFunc(m.Plugins, func(_ string, p Plugin) bool { return p.Command != nil })
	m.Params = slices.DeleteFunc(slices.Clone(m.Params), func(p Param) bool { return p.Files[0].Name != "" })
	return &Bundle{m, b.paths}
}

// Gather finds and hashes a document's plugins and assets. A path that names no file here stays as it was
// written, since the other side may have it, and otherwise reports it in its place.
func Gather(ctx context.Context, doc *pipeline.Document, o Options) (*Bundle, error) {
	if o.Catalog == nil {
		catalog, closer, err := engine.Catalog(ctx, nil)
		if err != nil {
			return nil, err
		}
		defer closer.Close()
		o.Catalog = catalog
	}
	if doc.Text == nil {
		return nil, errors.New("a document that was not parsed from text cannot be sent to another process")
	}
	g := &gatherer{Options: o, doc: doc, Bundle: &Bundle{
		Manifest{Version: Version, Path: doc.Path, Text: string(doc.Text), Plugins: map[string]Plugin{}, Revisions: o.Revisions.All()}, map[string]string{},
	}}
	for _, p := range doc.Plugins {
		if err := g.plugin(ctx, p); err != nil {
			return nil, p.Pos.Errorf("plugin %s: %w", p.Name, err)
		}
	}
	for _, step := range doc.AllSteps() {
		if err := g.step(ctx, step); err != nil {
			return nil, err
		}
	}
	return g.Bundle, g.Manifest.check()
}

type gatherer struct {
	Options
	*Bundle
	doc *pipeline.Document
}

func (g *gatherer) plugin(ctx context.Context, p pipeline.Plugin) (err error) {
	found := Plugin{Assets: map[string]File{}}
	switch isPublished := registry.IsReference(p.Ref); {
	case (isPublished || p.Command != nil) && !g.Everything:
		return nil
	case isPublished:
		err = g.published(ctx, p, &found)
	case p.Command != nil:
		err = g.command(p.Command, &found)
	default:
		if p.Ref, err = toolchain.Module(ctx, g.doc, p.Ref, g.Log); err != nil {
			return err
		}
		if path := g.regular(p.Ref); path != "" {
			found.Module = new(File)
			*found.Module, err = g.add(path, "")
		}
	}
	if err != nil {
		return err
	}
	written, err := p.Written()
	if err != nil {
		return err
	}
	assets, _ := written["assets"].(map[string]any)
	for name, value := range assets {
		given, _ := value.(string)
		if path := g.regular(given); path != "" {
			if found.Assets[name], err = g.add(path, nameIf(found.Command != nil, path)); err != nil {
				return err
			}
		}
	}
	g.Manifest.Plugins[p.Name] = found
	return nil
}

func (g *gatherer) published(ctx context.Context, p pipeline.Plugin, found *Plugin) error {
	// Loading the plugin says what there is to say about it.
	plugin, err := published.Fetch(ctx, g.doc, p, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	found.Command = published.Command(plugin)
	found.At = max(len(found.Command)-1, 0)
	for i, part := range plugin.Files {
		file, err := g.add(part.Path, "")
		if err != nil {
			return err
		}
		if found.Command != nil {
			file.Name = part.Name
			found.Program = append(found.Program, file)
		} else if i == 0 {
			found.Module = &file
		}
		if part.Asset != "" {
			found.Assets[part.Asset] = file
		}
	}
	return nil
}

// step gathers the parameters that name assets. Any file that a subprocess's step names is one.
func (g *gatherer) step(ctx context.Context, step *pipeline.Step) error {
	operator, known := g.Catalog.Operator(step.Op)
	params, err := step.Args.Params(operator.Spec.Params)
	if !known || err != nil {
		return nil // Opening the document reports that.
	}
	prefix, _, _ := strings.Cut(step.Op, ".")
	inProgram := g.Manifest.Plugins[prefix].Command != nil
	for _, param := range operator.Spec.Params {
		if !param.Asset && !inProgram {
			continue
		}
		paths, names := g.assets(param, params), []string(nil)
		if paths == nil && param.InFolder != "" {
			paths, _ = g.model(ctx, params.String(param.Name), []string{param.InFolder})
		} else if paths == nil && param.FolderFiles != nil {
			paths, names = g.model(ctx, params.String(param.Name), param.FolderFiles)
		}
		var files []File
		for _, path := range paths {
			file, err := g.add(path, nameIf(inProgram, path))
			if err != nil {
				return step.Wrap(err)
			}
			files = append(files, file)
		}
		if files != nil {
			g.Manifest.Params = append(g.Manifest.Params, Param{step.ID, param.Name, files, names})
		}
	}
	return nil
}

// assets returns the files that a parameter names, or nothing if it names anything else too.
func (g *gatherer) assets(param op.Param, params op.Params) (paths []string) {
	var given []string
	switch param.Type {
	case op.Paths:
		given = params.Strings(param.Name)
	case op.Path:
		given = []string{params.String(param.Name)}
	}
	for _, name := range given {
		path := g.regular(name)
		if path == "" {
			return nil
		}
		paths = append(paths, path)
	}
	return paths
}

// model returns the wanted files of a model's folder, with their names, or the one file that is named.
func (g *gatherer) model(ctx context.Context, given string, wanted []string) (paths, names []string) {
	if g.Revisions == nil && storage.IsURL(strings.TrimPrefix(given, "file://")) {
		return nil, nil
	}
	model, err := modelfiles.Locate(ctx, op.Env{Dir: g.doc.Dir, Revisions: g.Revisions}, given, wanted)
	if err != nil {
		return nil, nil
	}
	if !model.IsFolder && isRegular(model.Path) {
		return []string{model.Path}, nil
	}
	for _, name := range wanted {
		if isRegular(model.Files[name]) {
			paths, names = append(paths, model.Files[name]), append(names, name)
		}
	}
	return paths, names
}

// regular resolves a path of the document, and returns "" unless it names a plain local file.
func (g *gatherer) regular(given string) string {
	path, err := storage.Resolve(g.doc.Dir, given)
	if err != nil || storage.IsURL(path) || !isRegular(path) {
		return ""
	}
	return path
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func (g *gatherer) add(path, name string) (File, error) {
	file, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	digest := hex.EncodeToString(hash.Sum(nil))
	g.paths[digest] = path
	return File{digest, size, name}, err
}

func nameIf(named bool, path string) string {
	if named {
		return filepath.Base(path)
	}
	return ""
}
