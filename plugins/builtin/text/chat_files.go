package text

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/modelfiles"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/chat"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/template"
)

// chatFiles keeps what text.chat has made of models and templates.
type chatFiles struct {
	mu      sync.Mutex
	models  map[string]digested[*chat.Model]
	formats map[[2]string]digested[chat.Format] // by the paths of the model and the template
}

type digested[T any] struct {
	value  T
	digest string
}

// get returns the step's model and templates, and a digest of the files that they came from.
func (f *chatFiles) get(cfg op.Config) (_ chat.Format, digest string, err error) {
	located, err := modelfiles.Locate(context.Background(), cfg.Env, cfg.Params.String("path"), chat.Files)
	if err != nil {
		return chat.Format{}, "", &op.ParamError{Name: "path", Err: err}
	}
	key := [2]string{located.Path}
	if cfg.Params.Has("template") {
		if key[1], err = storage.Resolve(cfg.Dir, cfg.Params.String("template")); err != nil {
			return chat.Format{}, "", &op.ParamError{Name: "template", Err: err}
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.models == nil {
		f.models, f.formats = map[string]digested[*chat.Model]{}, map[[2]string]digested[chat.Format]{}
	}
	model, ok := f.models[located.Path]
	if !ok {
		if model, err = loadChatModel(located); err != nil {
			return chat.Format{}, "", &op.ParamError{Name: "path", Err: fmt.Errorf("%s: %w", cfg.Params.String("path"), err)}
		}
		f.models[located.Path] = model
	}
	format, ok := f.formats[key]
	if !ok {
		if format, err = loadFormat(model.value, cfg.Params, key[1]); err != nil {
			return chat.Format{}, "", err
		}
		f.formats[key] = format
	}
	return format.value, model.digest + format.digest, nil
}

func loadChatModel(located modelfiles.Model) (model digested[*chat.Model], err error) {
	if !located.IsFolder {
		return model, errors.New("it is no folder; give a model's folder, or hf://ORG/NAME for one on the Hub")
	}
	if located.Files[chat.TokenizerFile] == "" {
		return model, fmt.Errorf("it has no %s; transformers' save_pretrained writes one", chat.TokenizerFile)
	}
	files, hash := map[string][]byte{}, xxhash.New()
	for _, name := range chat.Files {
		if path := located.Files[name]; path != "" {
			if files[name], err = readFile(path, largestTokenizer); err != nil {
				return model, fmt.Errorf("%s: %w", name, err)
			}
			fmt.Fprintf(hash, "%s %x\n", name, xxhash.Sum64(files[name]))
		}
	}
	model.digest = fmt.Sprintf("%016x", hash.Sum64())
	model.value, err = chat.Load(files)
	return model, err
}

// loadFormat compiles the template at path, or the model's own if that is empty.
func loadFormat(model *chat.Model, p op.Params, path string) (format digested[chat.Format], err error) {
	format.value.Model = model
	if path == "" {
		if format.value.Templates, err = model.Templates(); err != nil {
			return format, &op.ParamError{Name: "path", Err: fmt.Errorf("%s: %w", p.String("path"), err)}
		}
		return format, nil
	}
	source, err := readFile(path, template.MaxSource)
	if err == nil {
		format.value.Default, err = model.Compile(string(source))
	}
	if err != nil {
		return format, &op.ParamError{Name: "template", Err: fmt.Errorf("the chat template %.200s: %w", p.String("template"), err)}
	}
	format.digest = fmt.Sprintf("%016x", xxhash.Sum64(source))
	return format, nil
}

func readFile(path string, limit int64) ([]byte, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENAMETOOLONG) {
		return nil, errors.New("there is no such local file")
	} else if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > limit:
		return nil, fmt.Errorf("it is past the limit of %d MiB", limit>>20)
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, err
}
