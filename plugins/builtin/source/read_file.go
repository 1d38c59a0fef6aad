package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/objectstore"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

// readFile is not Deterministic: no cache key covers the content of the files that it reads.
func readFile() op.Operator {
	spec := op.Spec{
		Name: "read_file", Kind: op.Map,
		Doc: "Reads the file whose path or URL is in a field, as a manifest lists them, into another field as bytes.",
		Params: []op.Param{
			{Name: "to", Type: op.String, Default: "data", Doc: "The field that gets the bytes. It may be the one that holds the path."},
			{Name: "root", Type: op.Path, Doc: "The folder or URL at which relative paths start. By default it is the pipeline's folder."},
		},
		Reads: []op.Port{{Field: "path", Type: record.Type{Kind: record.String}}},
	}
	objects := objectstore.New()
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := op.NewStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		r := fileReader{from: step.Reads[0], to: cfg.Params.String("to"), objects: objects}
		if r.to == "" || r.to == record.KeyField {
			return nil, op.BadParam("to", "cannot be %q; name another field", r.to)
		}
		if r.root, err = storage.Resolve(cfg.Dir, cfg.Params.String("root")); err != nil {
			return nil, err
		}
		step.Writes, step.Out = []string{r.to}, step.Out.With(r.to, record.Type{Kind: record.Bytes})
		step.Kernel = op.KernelFunc(func(ctx context.Context, c *op.Chunk) error {
			c.Wait(func() {
				for it := range c.Live() {
					if err := r.read(ctx, c, it); err != nil {
						it.Fail(cfg.ID, err)
					}
				}
			})
			return ctx.Err()
		})
		return step, nil
	}}
}

type fileReader struct {
	from, to, root string
	objects        *objectstore.Store
}

func (r fileReader) read(ctx context.Context, c *op.Chunk, it *op.Item) error {
	v, err := it.Need(r.from)
	switch {
	case err != nil:
		return err
	case v.Kind == record.Null || (v.Kind == record.String && len(v.Data) == 0):
		return fmt.Errorf("field %q holds no path", r.from)
	case v.Kind != record.String:
		return op.Mismatch(r.from, v.Type(), record.Type{Kind: record.String})
	}
	store, name, err := r.look(ctx, string(v.Data))
	if err != nil {
		return err
	}
	data, err := find.ReadWhole(ctx, c, store, name)
	if err == nil {
		it.Set(r.to, record.NewBytes(data))
	}
	return err
}

// look finds a path's file. Unlike a listed one it was never seen, so its absence is a fault of the sample.
func (r fileReader) look(ctx context.Context, written string) (store storage.Store, name string, err error) {
	for _, spelling := range find.Spellings(written) {
		if name, err = r.locate(spelling); err != nil {
			return nil, "", err
		}
		if store = storage.Local(); storage.IsURL(name) {
			store, name = r.objects.For(name)
		}
		switch info, err := store.Stat(ctx, name); {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, storage.ErrBrokenLink) || strings.ContainsRune(name, 0):
		case err == nil && info.IsFolder:
			return nil, "", fmt.Errorf("%q is a folder, not a file", name)
		default:
			return store, name, find.Fault(err)
		}
	}
	return nil, "", fmt.Errorf("there is no file %q; check the field %q and `root`", name, r.from)
}

// locate makes a path absolute.
func (r fileReader) locate(name string) (string, error) {
	if !storage.IsURL(r.root) || storage.IsURL(name) || path.IsAbs(name) {
		return storage.Resolve(r.root, name)
	}
	if bucket, ok := strings.CutPrefix(r.root, "s3://"); ok {
		return "s3://" + path.Join(bucket, name), nil
	}
	u, err := url.Parse(r.root)
	if err != nil {
		return "", op.Fatal(errors.New("`root` is not a valid URL"))
	}
	return u.JoinPath((&url.URL{Path: name}).EscapedPath()).String(), nil
}
