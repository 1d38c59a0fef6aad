package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/internal/requirements"
	"github.com/cedar-engine/cedar-engine/registry"
)

const (
	metadataFile    = "cedar-plugin.yaml"
	metadataVersion = 1
	// maxDocuments is small because everyone who runs the plugin downloads them.
	maxDocuments = 16 << 20
)

// metadata is what an author says of the plugin in the same folder.
type metadata struct {
	Version                      int
	Description, License, Source string
	Dependencies                 []string
}

// readMetadata returns nil if the folder has none.
func readMetadata(dir string) (*metadata, error) {
	path := filepath.Join(dir, metadataFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, &UsageError{err}
	}
	m, err := parseMetadata(data)
	if err != nil {
		return nil, usagef("%s: %w", path, err)
	}
	return m, nil
}

func parseMetadata(data []byte) (*metadata, error) {
	var nodes map[string]yaml.Node
	err := yaml.Unmarshal(data, &nodes)
	if _, misshapen := errors.AsType[*yaml.TypeError](err); misshapen {
		return nil, errors.New("it must be a map in which each key appears once")
	} else if err != nil {
		return nil, err
	}
	m := &metadata{}
	if version := nodes["version"]; version.Decode(&m.Version) != nil || m.Version != metadataVersion {
		return nil, fmt.Errorf("this engine reads only files with `version: %d`", metadataVersion)
	}
	delete(nodes, "version")
	fields := map[string]any{"description": &m.Description, "license": &m.License, "source": &m.Source, "dependencies": &m.Dependencies}
	for _, key := range slices.Sorted(maps.Keys(nodes)) {
		node := nodes[key]
		switch {
		case fields[key] == nil:
			return nil, op.Unknown("key", key, slices.Sorted(maps.Keys(fields)))
		case node.Decode(fields[key]) == nil:
		case key == "dependencies":
			return nil, fmt.Errorf("line %d: dependencies must be a list such as [scipy>=1.11]", node.Line)
		default:
			return nil, fmt.Errorf("line %d: %s must be text", node.Line, key)
		}
	}
	return m, requirements.Validate(m.Dependencies)
}

// describe adds the metadata, the README and the cases to a bundle. A plugin with no metadata gets none
// of them, so that it keeps the digest that it was published under.
func (p Plugin) describe(b *registry.Bundle, specs []op.Spec, options BundleOptions) error {
	dir := filepath.Dir(p.Path)
	m, err := readMetadata(dir)
	if err != nil {
		return err
	}
	if m == nil {
		options.Log.Info(fmt.Sprintf("There is no %s, so no description, README or cases are published.", filepath.Join(dir, metadataFile)))
		return nil
	}
	if len(m.Dependencies) > 0 && b.Runtime != registry.Python {
		return usagef("%s: only a Python plugin has dependencies", filepath.Join(dir, metadataFile))
	}
	b.Dependencies = m.Dependencies
	b.About = registry.About{Summary: strings.TrimSpace(m.Description), License: m.License, Source: m.Source}
	for _, spec := range specs {
		b.About.Operators = append(b.About.Operators, spec.Name)
	}
	b.Documents, err = documents(dir, b.Code[""], options)
	return err
}

// documents lists what is published beside the code, under the names by which the cases find their files.
func documents(dir string, code []registry.File, options BundleOptions) (files []registry.File, err error) {
	names := []string{metadataFile, registry.ReadmeFile, CasesFile}
	names = slices.DeleteFunc(names, func(name string) bool { return !exists(filepath.Join(dir, name)) })
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, path := range options.CaseFiles {
		name, err := filepath.Rel(dir, path)
		if err == nil {
			_, err = root.Stat(name) // It also refuses a link that leads out.
		}
		if err != nil {
			options.Log.Warn(fmt.Sprintf("the cases read %s, which is not published, as it is not a path inside the plugin's folder", path))
			continue
		}
		names = append(names, filepath.ToSlash(name))
	}
	slices.Sort(names)
	var size int64
	for _, name := range slices.Compact(names) {
		if slices.ContainsFunc(code, func(file registry.File) bool { return file.Name == name }) {
			continue
		}
		path := filepath.Join(dir, name)
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if !info.Mode().IsRegular() {
			options.Log.Warn(fmt.Sprintf("%s is not published, as it is not a plain file", path))
			continue
		}
		if size += info.Size(); size > maxDocuments {
			return nil, usagef("with %s, the README and the cases are larger than the limit of %s: keep large inputs outside the plugin's folder",
				path, humanize.IBytes(maxDocuments))
		}
		files = append(files, registry.File{Name: name, Path: path})
	}
	return files, nil
}
