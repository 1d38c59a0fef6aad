// Package scaffold makes, builds and upgrades plugin projects.
package scaffold

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/engine/toolchain"
)

// The files that every project's commands agree on.
const (
	CasesFile  = "cases.yaml"
	wasmFile   = toolchain.ModuleFile
	nativeFile = "plugin"
	sdkFolder  = "cedar-sdk"
)

// language is what differs between kinds of project.
type language struct {
	name string
	// source is the file of a new project that its author edits. It is empty if New makes none.
	source string
	sdk    sdk
	// interpreted says that the language runs only as a subprocess.
	interpreted bool
	// command readies the subprocess form, if the language has one, and returns how to start it.
	command func(ctx context.Context, dir string, options toolchain.Options) ([]string, error)
}

var languages = []language{
	{name: "rust", source: "src/lib.rs", sdk: rustSDK},
	{name: "assemblyscript", source: "index.ts", sdk: assemblyScriptSDK},
	{name: "go", source: "main.go", sdk: goSDK, command: goProgram},
	{name: "python", source: pythonFile, sdk: pythonSDK, interpreted: true, command: pythonScript},
	{name: "c"},
}

// Languages lists those that New takes.
func Languages() []string {
	var names []string
	for _, l := range languages {
		if l.source != "" {
			names = append(names, l.name)
		}
	}
	return names
}

func languageNamed(name string) (language, error) {
	for _, l := range languages {
		if l.name == name && l.source != "" {
			return l, nil
		}
	}
	return language{}, &UsageError{fmt.Errorf("unknown language %q; use one of %s", name, strings.Join(Languages(), ", "))}
}

// UsageError is a fault in what a command was asked to do, and not in the plugin or its toolchain.
type UsageError struct{ Err error }

func (e *UsageError) Error() string { return e.Err.Error() }
func (e *UsageError) Unwrap() error { return e.Err }

func usagef(format string, args ...any) error { return &UsageError{fmt.Errorf(format, args...)} }

// Project is a folder with a plugin's source.
type Project struct {
	Dir      string
	language language
}

// Open finds the language of the project in dir.
func Open(dir string) (*Project, error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, usagef("%s is a file; name the project's folder", dir)
	}
	name, err := toolchain.Language(dir)
	if err != nil {
		return nil, &UsageError{err}
	}
	return &Project{dir, languages[slices.IndexFunc(languages, func(l language) bool { return l.name == name })]}, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
