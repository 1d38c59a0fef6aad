package text

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/modelfiles"
)

// The files that a folder stands for.
const tokenizerName, tableName = "tokenizer.json", "model.safetensors"

// files keeps what an operator has made of the files that its `path` named.
type files[T any] struct {
	// usualName is the file that a folder stands for.
	usualName string
	// load takes over the file's mapping, whether it fails or not. Part names a part of the file.
	load func(mapped []byte, part string) (T, error)

	mu     sync.Mutex
	loaded map[[2]string]T
}

func (f *files[T]) get(cfg op.Config, part string) (found T, err error) {
	model, err := modelfiles.Locate(context.Background(), cfg.Env, cfg.Params.String("path"), []string{f.usualName})
	if err != nil {
		return found, &op.ParamError{Name: "path", Err: err}
	}
	path := model.Path
	if model.IsFolder {
		if path = model.Files[f.usualName]; path == "" {
			return found, op.BadParam("path", "is %s, which has no %s", cfg.Params.String("path"), f.usualName)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	key := [2]string{path, part}
	if found, ok := f.loaded[key]; ok {
		return found, nil
	}
	mapped, err := mapFile(path)
	if err == nil {
		err = readMapped(func() (err error) {
			found, err = f.load(mapped, part)
			return err
		})
	}
	if err != nil {
		return found, &op.ParamError{Name: "path", Err: fmt.Errorf("%s: %w", path, err)}
	}
	if f.loaded == nil {
		f.loaded = map[[2]string]T{}
	}
	f.loaded[key] = found
	return found, nil
}

func mapFile(path string) ([]byte, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("there is no such file; name a model on the Hub as hf://ORG/NAME")
	} else if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, errors.New("it is empty, or not a regular file")
	}
	return unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
}

func unmap(mapped []byte) { _ = unix.Munmap(mapped) } // It fails only for what is not a mapping.

// readMapped calls read. If a mapped file has shrunk, that gives an error and does not end the process.
func readMapped(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		r := recover()
		if _, isFault := r.(interface{ Addr() uintptr }); isFault {
			err = op.Fatal(fmt.Errorf("the step's file cannot be read: %w", storage.ErrChanged))
		} else if r != nil {
			panic(r)
		}
	}()
	return read()
}
