package scaffold

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	cedarengine "github.com/cedar-engine/cedar-engine"
)

// sdk says what a project's copy of an SDK is made of.
type sdk struct {
	folder string   // where the copy lies in a project
	root   string   // what the copy's paths are relative to in the repository
	parts  []string // the files and folders under root
}

var (
	rustSDK           = sdk{sdkFolder, "sdk/rust", []string{"cedar-plugin", "cedar-plugin-macros"}}
	assemblyScriptSDK = sdk{sdkFolder, "sdk/assemblyscript", []string{"."}}
	// The copy is a module with the engine's own path, which the project's go.mod points at.
	goSDK = sdk{sdkFolder, ".", []string{"go.mod", "core", "internal/pluginrpc", "sdk/go"}}
	// The copy lies beside the script, where Python finds it. With no __init__.py above it, it gives
	// way to an installed cedar_engine, and so never hides that from a training script in this folder.
	pythonSDK = sdk{"cedar_engine/plugin_sdk", "sdk/python/src/cedar_engine/plugin_sdk", []string{"."}}
)

// Upgrade deletes only from a folder that has this file.
const (
	noticeFile = "COPIED.txt"
	notice     = "This folder is a copy of the cedar-engine SDK. `cedar-engine plugin upgrade` replaces all of it.\n"
)

func (s sdk) files() (files, error) {
	license, err := cedarengine.SDKs.ReadFile("LICENSE")
	if err != nil {
		return nil, err
	}
	source, err := fs.Sub(cedarengine.SDKs, s.root)
	if err != nil {
		return nil, err
	}
	out := files{noticeFile: []byte(notice), "LICENSE": license}
	for _, part := range s.parts {
		err := fs.WalkDir(source, part, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil || entry.IsDir() || strings.HasSuffix(name, "_test.go"):
			case name == "go.mod":
				out[name], err = goSDKModule()
			default:
				out[name], err = fs.ReadFile(source, name)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (p *Project) sdkDir() string {
	return filepath.Join(p.Dir, filepath.FromSlash(p.language.sdk.folder))
}

func (p *Project) hasSDKCopy() bool {
	return p.language.sdk.folder != "" && exists(filepath.Join(p.sdkDir(), noticeFile))
}

func (p *Project) copySDK() error {
	wanted, err := p.language.sdk.files()
	if err != nil {
		return err
	}
	return wanted.write(p.sdkDir())
}

// Upgrade makes the project's copy of the SDK equal to this engine's, and touches nothing else. It
// returns the number of files that it wrote or removed.
func (p *Project) Upgrade() (changed int, err error) {
	if !p.hasSDKCopy() {
		return 0, usagef("the folder %q has no copy of an SDK to upgrade; only projects from `cedar-engine plugin new` do", p.Dir)
	}
	stale, err := p.language.sdk.files()
	if err != nil {
		return 0, err
	}
	err = filepath.WalkDir(p.sdkDir()+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			if name := entry.Name(); name == "node_modules" || name == "__pycache__" || name == "target" {
				return fs.SkipDir
			}
			return nil
		}
		name, err := filepath.Rel(p.sdkDir(), path)
		if err != nil {
			return err
		}
		want, wanted := stale[filepath.ToSlash(name)]
		// A file that is right keeps its time, so that the next build need not compile it again.
		if have, err := os.ReadFile(path); wanted && err == nil && bytes.Equal(have, want) {
			delete(stale, filepath.ToSlash(name))
			return nil
		}
		if !wanted {
			changed++
		} else if name == noticeFile {
			return nil // It stays, so that an interrupted upgrade can run again.
		}
		return os.Remove(path)
	})
	if err != nil {
		return 0, err
	}
	return changed + len(stale), stale.write(p.sdkDir())
}
