package fetch

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/pillow"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/image"
)

const (
	imageField  = "image"
	largestFile = 1 << 30
)

// fastJPEG is false in a build with Go's own decoders, whose pixels are not Pillow's.
var fastJPEG = sync.OnceValue(func() bool { return image.Supported().FastJPEG })

// files is a Dataset of the paths that requests name. An index stands for a path only while its request is
// in work, so a dataset of any size costs nothing to open, and may change at any time.
type files struct {
	info op.DatasetInfo

	mu    sync.RWMutex
	paths map[int64]string
	next  int64
}

func (f *files) provider() op.Provider {
	spec := op.Spec{
		Name: "requested_files", Kind: op.Reader, Doc: "Reads the image files that a DataLoader's sampler has chosen.",
		Params: []op.Param{
			{Name: "count", Type: op.Int, Required: true, Min: new(1.0), Doc: "The number of files in the dataset, by which the cache is planned."},
			{Name: "name", Type: op.String, Required: true, Doc: "Tells the dataset from others."},
		},
		Writes: []op.Port{{Field: imageField, Type: record.Type{Kind: record.Bytes}}},
	}
	open := func(_ context.Context, p op.Params, _ op.Env) (op.Dataset, error) {
		schema := record.Schema{}.With(imageField, record.Type{Kind: record.Bytes})
		f.info = op.DatasetInfo{Len: int64(p.Int("count")), Schema: schema, Fingerprint: p.String("name")}
		f.paths = map[int64]string{}
		return f, nil
	}
	return op.Provider{Sources: []op.Source{{Spec: spec, Open: open}}}
}

// add gives each path an index. Relative ones start at dir.
func (f *files) add(dir string, paths []string) []int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	indexes := make([]int64, len(paths))
	for i, path := range paths {
		if !filepath.IsAbs(path) {
			path = dir + "/" + path // Cleaning it would change what ".." means after a link.
		}
		indexes[i], f.paths[f.next] = f.next, path
		f.next++
	}
	return indexes
}

func (f *files) remove(indexes []int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, index := range indexes {
		delete(f.paths, index)
	}
}

func (f *files) path(index int64) string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.paths[index]
}

func (f *files) Info() op.DatasetInfo { return f.info }

// Read gives all samples one key, so that their draws do not depend on where the files lie.
func (f *files) Read(ctx context.Context, c *op.Chunk, _ func(string) bool) error {
	for it := range c.Live() {
		it.Key = imageField
		data, err := readFile(ctx, c, f.path(it.Index))
		if err == nil && (!fastJPEG() || !pillow.DecodesAlike(data)) {
			err = pillow.ErrUnlike
		}
		if err != nil {
			it.Fail(op.SourceStep, fmt.Errorf("%v", err)) // Nothing is retried here, since the client reads it again.
		} else {
			it.Set(imageField, record.NewBytes(data))
		}
	}
	return ctx.Err()
}

func readFile(ctx context.Context, c *op.Chunk, path string) ([]byte, error) {
	file, err := storage.Local().Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size := file.Info().Size
	if size > largestFile {
		return nil, errors.New("the file is too large")
	}
	if err := c.Reserve(size); err != nil {
		return nil, err
	}
	data := c.Alloc(int(size))
	return data, file.ReadAt(ctx, data, 0)
}

// Version implements op.Versioned. It looks at the file each time, as a DataLoader that reads it would.
func (f *files) Version(ctx context.Context, index int64) (string, error) {
	path := f.path(index)
	info, err := storage.Local().Stat(ctx, path)
	return fmt.Sprintf("%s\x00%d %d %d", path, info.Size, info.Stamp, info.Touched), err
}

func (f *files) Close() error { return nil }
