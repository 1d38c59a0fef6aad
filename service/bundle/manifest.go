// Package bundle moves what a document needs, other than its data, to another process or machine: plugins
// and assets, each named by its digest and sent only if the other side lacks it.
package bundle

import (
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
)

const (
	// Version is that of the Manifest and of the exchange.
	Version = 1
	// MaxMessage bounds the messages of an exchange. The largest is a manifest with the largest document.
	MaxMessage = 40 << 20
	maxFiles   = 4096
)

// Manifest is a document, and the files that stand in for its paths.
type Manifest struct {
	Version int    `json:"version"`
	Path    string `json:"path"` // names the document in errors
	Text    string `json:"text"`
	// Plugins are by name. One that is not listed stays as it was written.
	Plugins map[string]Plugin `json:"plugins,omitzero"`
	Params  []Param           `json:"params,omitzero"`
	// Revisions are the commits that the sender reads, by branch of the Hub.
	Revisions map[string]string `json:"revisions,omitzero"`
}

// File is some content.
type File struct {
	Digest string `json:"digest"` // SHA-256, in hex
	Size   int64  `json:"size"`
	// Name is set only for what a subprocess opens, which may go by a file's name and neighbours.
	Name string `json:"name,omitzero"`
}

// Plugin is a Wasm module or a command, with its assets.
type Plugin struct {
	Module  *File    `json:"module,omitzero"`
	Command []string `json:"command,omitzero"`
	// Program is a folder of files. The first takes the place of Command[At].
	Program []File          `json:"program,omitzero"`
	At      int             `json:"at,omitzero"`
	Assets  map[string]File `json:"assets,omitzero"`
}

// Param is a step's parameter that names assets.
type Param struct {
	Step  string `json:"step"`
	Name  string `json:"name"`
	Files []File `json:"files"`
	// Names, if set, says that the parameter names a folder, and has each file's name in it.
	Names []string `json:"names,omitzero"`
}

// Files lists the manifest's files. Some may have the same content.
func (m Manifest) Files() (files []File) {
	for _, name := range slices.Sorted(maps.Keys(m.Plugins)) {
		p := m.Plugins[name]
		if p.Module != nil {
			files = append(files, *p.Module)
		}
		files = slices.AppendSeq(append(files, p.Program...), maps.Values(p.Assets))
	}
	for _, p := range m.Params {
		files = append(files, p.Files...)
	}
	return files
}

// HasPrograms reports whether the manifest holds a command, or files that are meant for one.
func (m Manifest) HasPrograms() bool {
	for _, p := range m.Plugins {
		if p.Command != nil {
			return true
		}
	}
	return slices.ContainsFunc(m.Files(), func(f File) bool { return f.Name != "" })
}

// check makes a manifest from elsewhere safe to build paths from.
func (m Manifest) check() error {
	if m.Version != Version {
		return fmt.Errorf("the plugins and assets come in version %d of their format, and this engine reads version %d; upgrade the older side", m.Version, Version)
	}
	files := m.Files()
	if len(files) > maxFiles {
		return fmt.Errorf("%w: the pipeline has %d files of plugins and assets, and %d are allowed", ErrLimit, len(files), maxFiles)
	}
	for _, f := range files {
		if err := f.check(); err != nil {
			return err
		}
	}
	for _, p := range m.Params {
		if len(p.Files) == 0 || len(p.Names) > 0 && len(p.Names) != len(p.Files) || slices.ContainsFunc(p.Names, isBadName) {
			return fmt.Errorf("the files of step %.80q do not fit their names", p.Step)
		}
	}
	for name, p := range m.Plugins {
		if p.Module != nil && p.Command != nil || len(p.Program) > 0 && (p.At < 0 || p.At >= len(p.Command)) {
			return fmt.Errorf("the files of plugin %.80q do not fit its command", name)
		}
	}
	return nil
}

func isBadName(name string) bool { return !fs.ValidPath(name) || name == "." }

var digestForm = regexp.MustCompile(`^[0-9a-f]{64}$`)

func (f File) check() error {
	if !digestForm.MatchString(f.Digest) || f.Size < 0 || f.Name != "" && isBadName(f.Name) {
		return fmt.Errorf("%.80q with the digest %.80q does not describe a file", f.Name, f.Digest)
	}
	return nil
}
