// Package scaffold makes, builds and upgrades plugin projects.
package scaffold

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The files that every project's commands agree on.
const (
	CasesFile  = "cases.yaml"
	wasmFile   = "plugin.wasm"
	nativeFile = "plugin"
	sdkFolder  = "cedar-sdk"
)

// language is what differs between kinds of project.
type language struct {
	name string
	// markers are patterns for files, any of which makes a folder a project in this language.
	markers []string
	// source is the file of a new project that its author edits. It is empty if New makes none.
	source string
	sdk    sdk
	// compile returns a Wasm module. It is nil for a language that runs only as a subprocess.
	compile func(*builder, context.Context) ([]byte, error)
	// command readies the subprocess form, if the language has one, and returns how to start it.
	command func(*builder, context.Context) ([]string, error)
}

// languages are in the order of detection: a project may have a helper script in a later language.
var languages = []language{
	{name: "rust", markers: []string{"Cargo.toml"}, source: "src/lib.rs", sdk: rustSDK, compile: (*builder).rust},
	{name: "assemblyscript", markers: []string{"asconfig.json"}, source: "index.ts", sdk: assemblyScriptSDK, compile: (*builder).assemblyScript},
	{name: "go", markers: []string{"go.mod", "*.go"}, source: "main.go", sdk: goSDK, compile: (*builder).goWasm, command: (*builder).goProgram},
	{name: "python", markers: []string{pythonFile}, source: pythonFile, sdk: pythonSDK, command: (*builder).python},
	{name: "c", markers: []string{"*.c"}, compile: (*builder).c},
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
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, &UsageError{err}
	}
	for _, l := range languages {
		for _, marker := range l.markers {
			for _, entry := range entries {
				if found, _ := filepath.Match(marker, entry.Name()); found {
					return &Project{dir, l}, nil
				}
			}
		}
	}
	return nil, usagef("the folder %q is not a plugin project: it has no Cargo.toml, asconfig.json, %s, Go or C files. "+
		"`cedar-engine plugin new` makes one", dir, pythonFile)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
