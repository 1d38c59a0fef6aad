package modelfiles

import (
	"context"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"weak"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/internal/objectstore"
)

// located holds each run's models by their question, since a step is bound many times.
var located sync.Map

type question struct {
	run          weak.Pointer[op.Revisions]
	name, wanted string
}

func locateOnHub(ctx context.Context, env op.Env, name string, wanted []string) (Model, error) {
	q := question{weak.Make(env.Revisions), name, strings.Join(wanted, "\x00")}
	if model, ok := located.Load(q); ok {
		return model.(Model), nil
	}
	file, files, err := objectstore.New(env).Download(ctx, name, wanted)
	if err != nil {
		return Model{}, err
	}
	model := Model{Path: file, IsFolder: file == "", Files: files}
	for _, name := range wanted {
		if path := files[name]; path != "" {
			model.Path = filepath.Clean(strings.TrimSuffix(path, name))
		}
	}
	if env.Revisions != nil {
		located.Store(q, model)
		runtime.AddCleanup(env.Revisions, func(q question) { located.Delete(q) }, q)
	}
	return model, nil
}
