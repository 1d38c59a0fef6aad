// Package modelfiles finds the files of a model that a step names.
package modelfiles

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/objectstore"
)

// Model is what a step's parameter names, on this machine.
type Model struct {
	// Path is a folder or a file, which need not exist. It differs between commits of a repository.
	Path     string
	IsFolder bool
	// Files has the path of each wanted file that the folder holds, by its name.
	Files map[string]string
}

// Locate finds a local folder or file, or hf://ORG/NAME. Wanted names the files that matter in a folder.
// Only the first call for a repository asks the Hub.
func Locate(ctx context.Context, env op.Env, written string, wanted []string) (Model, error) {
	path, err := storage.Resolve(env.Dir, written)
	if err != nil {
		return Model{}, err
	}
	if objectstore.IsHub(path) {
		return locateOnHub(ctx, env, path, wanted)
	} else if storage.IsURL(path) {
		return Model{}, fmt.Errorf("must be a local path or hf://ORG/NAME; download %s first", objectstore.Redact(path))
	}
	info, err := os.Stat(path)
	model := Model{Path: path, IsFolder: err == nil && info.IsDir(), Files: map[string]string{}}
	if !model.IsFolder {
		return model, nil
	}
	for _, name := range wanted {
		// The file may be a link that leads where this process may not go.
		file, err := storage.Resolve("", filepath.Join(path, name))
		if err != nil {
			return Model{}, err
		}
		if _, err := os.Lstat(file); !os.IsNotExist(err) {
			model.Files[name] = file
		}
	}
	return model, nil
}
