package bundle

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/internal/atomicfile"
)

// Document parses the manifest's document and applies the manifest to it. Paths that are still relative,
// such as those of the data, start at dir.
func (m Manifest) Document(store, dir string) (*pipeline.Document, error) {
	doc, err := pipeline.Parse([]byte(m.Text), m.Path)
	if err != nil {
		return nil, err
	}
	doc.Dir, doc.Foreign = dir, true
	return doc, m.Apply(doc, store, store)
}

// Apply points a document's plugins and assets at their files in a store's folder. It writes to that folder
// only if HasPrograms. A model's folder is laid out below scratch.
func (m Manifest) Apply(doc *pipeline.Document, store, scratch string) error {
	if err := m.check(); err != nil {
		return err
	}
	for i, p := range doc.Plugins {
		if sent, ok := m.Plugins[p.Name]; ok {
			var err error
			if doc.Plugins[i], err = sent.apply(p, store); err != nil {
				return p.Pos.Errorf("plugin %s: %w", p.Name, err)
			}
		}
	}
	for _, step := range doc.AllSteps() {
		for _, param := range m.Params {
			if param.Step != step.ID {
				continue
			}
			if err := param.apply(step, store, scratch); err != nil {
				return step.Wrap(err)
			}
		}
	}
	return nil
}

func (sent Plugin) apply(p pipeline.Plugin, store string) (_ pipeline.Plugin, err error) {
	switch {
	case sent.Module != nil:
		p.Command, p.Pinning = nil, pipeline.Pinning{}
		p.Ref, err = locate(store, *sent.Module)
	case len(sent.Command) > 0:
		p.Ref, p.Command, p.Pinning = "", slices.Clone(sent.Command), pipeline.Pinning{}
		if p.Command[0] = interpreter(p.Command[0]); len(sent.Program) > 0 {
			p.Command[sent.At], err = locate(store, sent.Program...)
		}
	}
	if err != nil || len(sent.Assets) == 0 {
		return p, err
	}
	written, err := p.Written()
	if err != nil {
		return p, err
	}
	assets, ok := written["assets"].(map[string]any)
	if !ok {
		assets = map[string]any{}
	}
	for name, file := range sent.Assets {
		if assets[name], err = locate(store, file); err != nil {
			return p, err
		}
	}
	return p.With("assets", assets)
}

func (p Param) apply(step *pipeline.Step, store, scratch string) (err error) {
	paths := make([]string, len(p.Files))
	for i, file := range p.Files {
		if paths[i], err = locate(store, file); err != nil {
			return err
		}
	}
	var value any = paths
	if len(p.Names) > 0 {
		if value, err = linkFolder(scratch, p.Names, paths); err != nil {
			return err
		}
	} else if len(paths) == 1 {
		value = paths[0]
	}
	step.Args, err = step.Args.With(p.Name, value)
	return err
}

// linkFolder returns a folder in which each name has the content of its path.
func linkFolder(scratch string, names, paths []string) (string, error) {
	folder := filepath.Join(scratch, foldersName, fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q%q", names, paths))))
	for i, name := range names {
		if err := atomicfile.LinkOrCopy(paths[i], filepath.Join(folder, filepath.FromSlash(name))); err != nil {
			return "", err
		}
	}
	touch(folder)
	return folder, nil
}

// locate returns the path of the first file. Files with names get a folder of their own, of links.
func locate(store string, files ...File) (string, error) {
	for _, f := range files {
		if !isRegular(blobPath(store, f)) {
			return "", fmt.Errorf("the file with the digest %s has not been uploaded", f.Digest)
		}
	}
	if files[0].Name == "" {
		return blobPath(store, files[0]), nil
	}
	folder := filepath.Join(store, foldersName, fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", files))))
	for _, f := range files {
		path := filepath.Join(folder, filepath.FromSlash(f.Name))
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return "", err
		}
		if err := os.Link(blobPath(store, f), path); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	first := filepath.Join(folder, filepath.FromSlash(files[0].Name))
	touch(folder)
	return first, os.Chmod(first, 0o500)
}
