package source

import (
	"context"
	"errors"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
)

// maxFileSize bounds a file that becomes one sample.
const maxFileSize = 1 << 30

func files() op.Source {
	spec := op.Spec{
		Name: "files", Kind: op.Reader,
		Doc: "Reads each file as one sample. Its key is its path relative to the source.",
		Params: []op.Param{
			pathsParam(),
			{Name: "extensions", Type: op.Strings, Doc: "Read only files with one of these extensions, in any case."},
		},
		Writes: []op.Port{{Field: "data", Type: record.Type{Kind: record.Bytes}}},
	}
	return op.Source{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		extensions := p.Strings("extensions")
		listing, err := list(ctx, p.Strings("path"), env, func(name string, _ bool) bool {
			return len(extensions) == 0 || hasExtension(name, extensions)
		})
		if err != nil {
			return nil, err
		}
		if listing.Len() == 0 {
			return nil, fmt.Errorf("found no files in %s; check `path` and `extensions`", listing.Root())
		}
		return openWholeFiles(ctx, listing, spec)
	}}
}

// wholeFiles is a Dataset with one sample a file.
type wholeFiles struct {
	listing *storage.Listing
	field   string
	info    op.DatasetInfo
}

func openWholeFiles(ctx context.Context, listing *storage.Listing, spec op.Spec) (*wholeFiles, error) {
	fingerprint, err := fingerprintFiles(ctx, listing)
	if err != nil {
		return nil, err
	}
	info := op.DatasetInfo{Len: int64(listing.Len()), Schema: schemaOf(spec), Fingerprint: fingerprint}
	return &wholeFiles{listing: listing, field: spec.Writes[0].Field, info: info}, nil
}

func (d *wholeFiles) Info() op.DatasetInfo { return d.info }

func (d *wholeFiles) Read(ctx context.Context, c *op.Chunk, want func(string) bool) error {
	wanted := want(d.field)
	for it := range c.Live() {
		it.Key = d.listing.Key(int(it.Index))
		if !wanted {
			continue
		}
		if data, err := d.readFile(ctx, c, int(it.Index)); err != nil {
			it.Fail(op.SourceStep, err)
		} else {
			it.Set(d.field, record.NewBytes(data))
		}
	}
	return ctx.Err()
}

func (d *wholeFiles) readFile(ctx context.Context, c *op.Chunk, i int) ([]byte, error) {
	f, err := d.listing.Open(ctx, i)
	if errors.Is(err, storage.ErrBrokenLink) {
		return nil, err
	} else if err != nil {
		return nil, op.Transient(err)
	}
	defer f.Close() //nolint:errcheck // It was only read.
	size := f.Info().Size
	if size > maxFileSize {
		return nil, fmt.Errorf("the file has %d bytes, but the limit for one sample is 1 GiB", size)
	}
	data := c.Alloc(int(size))
	if err := f.ReadAt(ctx, data, 0); err != nil {
		return nil, op.Transient(err)
	}
	return data, nil
}

func (d *wholeFiles) Version(ctx context.Context, index int64) (string, error) {
	info, err := d.listing.Stat(ctx, int(index))
	if err != nil {
		return "", err
	}
	// The key and the field's name are part of the sample, and both depend on where the source starts.
	return fmt.Sprintf("%s\x00%s\x00%s %d %x", d.listing.Root(), d.listing.Key(int(index)), d.field, info.Size, info.Stamp), nil
}

func (d *wholeFiles) Close() error { return nil }
