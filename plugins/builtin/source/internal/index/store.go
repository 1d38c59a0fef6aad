package index

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/cedar-engine/cedar-engine/internal/filelock"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/indexdir"
)

// Request asks for the index of one data file.
type Request struct {
	// Paths are the files that may hold it. It is built in the first that can be written, or else in
	// memory.
	// The last is in the user's cache folder, where indexes that are of no more use are removed.
	Paths []string
	// Source is the data file's path or URL.
	Source string
	Origin Origin
	Build  func(*Writer) error
	// Outdated, if set, tells an index that must be built again by its Meta.
	Outdated func(meta []byte) bool
	// Wait says to wait for another process that is building it, rather than return ErrBusy.
	Wait bool
	// Unwritable is told why a path was passed over.
	Unwritable func(error)
}

// ErrBusy means that someone else is building the index.
var ErrBusy = errors.New("the index is being built")

// Stored is an Index and the way to the rest of it.
type Stored struct {
	*Index
	path   string
	memory []byte
}

// Memory is the number of bytes held for an index that could not be written anywhere.
func (s *Stored) Memory() int64 { return int64(cap(s.memory)) }

// File is an open index file.
type File interface {
	io.ReaderAt
	io.Closer
}

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }

// Open opens the index file, and checks that it is still the same.
func (s *Stored) Open() (File, error) {
	if s.memory != nil {
		return memoryFile{bytes.NewReader(s.memory)}, nil
	}
	f, size, err := open(s.path)
	if err != nil {
		return nil, err
	}
	if _, _, content, err := readTrailer(f, size); err != nil || content != s.Content {
		return nil, errors.Join(fmt.Errorf("the index %s was replaced during the run", s.path), f.Close())
	}
	return f, nil
}

func open(path string) (*os.File, int64, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	indexdir.MarkUsed(f)
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, size, nil
}

// unwritable is a fault of the place where an index was to go, and not of the data.
type unwritable struct{ error }

// Get finds the index or builds it. Of all processes that ask at once, one builds.
func Get(ctx context.Context, req Request) (*Stored, error) {
	for _, path := range req.Paths {
		stored, err := req.at(ctx, path)
		if _, ok := errors.AsType[unwritable](err); !ok {
			return stored, err
		}
		req.Unwritable(err)
	}
	var buf bytes.Buffer
	x, err := req.write(&buf)
	return &Stored{Index: x, memory: buf.Bytes()}, err
}

func (req Request) at(ctx context.Context, path string) (*Stored, error) {
	const pollEvery = 50 * time.Millisecond
	for {
		if stored := req.find(path); stored != nil {
			return stored, nil
		}
		stored, err := req.build(path)
		if !errors.Is(err, ErrBusy) || !req.Wait {
			return stored, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pollEvery):
		}
	}
}

// find returns nil unless path holds a usable index. File times count only in the place where they
// were taken: for a copy of the data, the index's name must vouch.
func (req Request) find(path string) *Stored {
	f, size, err := open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	x, err := parse(f, size)
	if err != nil || x.Origin.Place == req.Origin.Place && x.Origin != req.Origin || req.Outdated != nil && req.Outdated(x.Meta) {
		return nil
	}
	return &Stored{Index: x, path: path}
}

func (req Request) build(path string) (*Stored, error) {
	part, err := indexdir.Begin(path)
	if errors.Is(err, filelock.ErrHeld) {
		return nil, ErrBusy
	} else if err != nil {
		return nil, unwritable{err}
	}
	defer part.End()
	if stored := req.find(path); stored != nil {
		return stored, nil
	}
	x, err := req.write(part)
	if err != nil {
		return nil, err
	}
	if err = part.Sync(); err == nil {
		err = part.Commit()
	}
	if err != nil {
		return nil, unwritable{err}
	}
	if path == req.Paths[len(req.Paths)-1] {
		indexdir.Added(path, req.Source)
	}
	return &Stored{Index: x, path: path}, nil
}

func (req Request) write(out io.Writer) (*Index, error) {
	w := newWriter(out, req.Origin)
	if err := req.Build(w); err != nil {
		return nil, err
	}
	if err := w.finish(); err != nil {
		return nil, unwritable{err}
	}
	x := w.Index // a copy, which lets go of the writer's buffers
	return &x, nil
}
