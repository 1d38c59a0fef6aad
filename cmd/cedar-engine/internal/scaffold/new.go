package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	cedarengine "github.com/cedar-engine/cedar-engine"
)

// Each template's name ends in .tmpl, so that no tool takes a folder of them for a project.
//
//go:embed all:templates
var templates embed.FS

// files maps slash-separated paths to contents.
type files map[string][]byte

// New makes a project in dir, which must be empty if it exists.
func New(dir, languageName string) (*Project, error) { return create(dir, languageName) }

// NewSource is New for a project with a source in place of the transform.
func NewSource(dir, languageName string) (*Project, error) {
	own := "templates/source/" + languageName
	if _, err := fs.Stat(templates, own); err != nil {
		return nil, usagef("--source needs --lang rust or assemblyscript, not %s", languageName)
	}
	return create(dir, languageName, "templates/source/shared", own)
}

// create lays the templates of some folders over the usual ones.
func create(dir, languageName string, overlays ...string) (*Project, error) {
	l, err := languageNamed(languageName)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, &UsageError{err}
	}
	// A folder in which `git init` has just run, or which the Finder has shown, is empty to its owner.
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".git" || e.Name() == ".DS_Store" })
	if len(entries) > 0 {
		return nil, usagef("%s is not empty: it has %s. Name a new or empty folder", dir, entries[0].Name())
	}
	p := &Project{dir, l}
	project, err := p.render(overlays...)
	if err != nil {
		return nil, err
	}
	if err := project.write(dir); err != nil {
		return nil, err
	}
	return p, p.copySDK()
}

// operator is the name that New gives the project's operator.
func (p *Project) operator() string {
	dir, err := filepath.Abs(p.Dir)
	if err != nil {
		dir = p.Dir
	}
	return operatorName(filepath.Base(dir))
}

// render fills in the templates that all languages share, and those of the project's own.
func (p *Project) render(overlays ...string) (files, error) {
	data := map[string]string{
		"Name": p.operator(), "Language": p.language.name, "SDK": p.language.sdk.folder, "Module": goModulePath, "GoVersion": goSDKVersion,
	}
	out := files{}
	for _, root := range append([]string{"templates/shared", "templates/" + p.language.name}, overlays...) {
		err := fs.WalkDir(templates, root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			var text bytes.Buffer
			t, err := template.New(path.Base(name)).Option("missingkey=error").ParseFS(templates, name)
			if err == nil {
				err = t.Execute(&text, data)
			}
			out[strings.TrimSuffix(strings.TrimPrefix(name, root+"/"), ".tmpl")] = text.Bytes()
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if p.language.name == "go" {
		sums, err := cedarengine.SDKs.ReadFile("go.sum")
		if err != nil {
			return nil, err
		}
		out["go.sum"] = sums
	}
	return out, nil
}

func (f files) write(dir string) error {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		target := filepath.Join(dir, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(target, f[name], 0o666); err != nil {
			return err
		}
	}
	return nil
}
