package source

import (
	"context"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

func files() op.Source {
	spec := op.Spec{
		Name: "files", Kind: op.Reader,
		Doc: "Reads each file as one sample. Its key is its path relative to the source.",
		Params: []op.Param{
			find.PathParam(),
			{Name: "extensions", Type: op.Strings, Doc: "Read only files with one of these extensions, in any case."},
		},
		Writes: []op.Port{{Field: "data", Type: record.Type{Kind: record.Bytes}}},
	}
	return op.Source{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		listing, err := listFiles(ctx, p, env)
		if err != nil {
			return nil, err
		}
		if listing.Len() == 0 {
			return nil, fmt.Errorf("found no files in %s; check `path`, `extensions` and `exclude`", listing.Root())
		}
		return openWholeFiles(ctx, listing, spec.Writes[0].Field)
	}}
}

var fileListings find.SharedListings[struct{}]

func listFiles(ctx context.Context, p op.Params, env op.Env) (*storage.Listing, error) {
	paths, exclude, extensions := p.Strings("path"), p.Strings("exclude"), p.Strings("extensions")
	listing, _, err := fileListings.Get(ctx, find.ListingKey(env.Dir, paths, exclude, extensions), func() (*storage.Listing, struct{}, error) {
		listing, err := find.Files(ctx, paths, exclude, env, func(e storage.Entry) bool {
			return e.IsFolder || len(extensions) == 0 || find.HasExtension(e.Name, extensions)
		})
		return listing, struct{}{}, err
	})
	return listing, err
}

// wholeFiles is a Dataset with one sample a file.
type wholeFiles struct {
	listing *storage.Listing
	field   string
	info    op.DatasetInfo
}

func openWholeFiles(ctx context.Context, listing *storage.Listing, field string) (*wholeFiles, error) {
	fingerprint, err := find.Fingerprint(ctx, listing)
	if err != nil {
		return nil, err
	}
	schema := record.Schema{}.With(field, record.Type{Kind: record.Bytes})
	info := op.DatasetInfo{Len: int64(listing.Len()), Schema: schema, Fingerprint: fingerprint}
	return &wholeFiles{listing: listing, field: field, info: info}, nil
}

func (d *wholeFiles) Info() op.DatasetInfo { return d.info }

func (d *wholeFiles) Read(ctx context.Context, c *op.Chunk, want func(string) bool) error {
	wanted := want(d.field)
	for it := range c.Live() {
		it.Key = d.listing.Key(int(it.Index))
		if !wanted {
			continue
		}
		if err := find.ReadField(ctx, c, it, d.field, d.listing.Store(), d.listing.Location(int(it.Index))); err != nil {
			it.Fail(op.SourceStep, err)
		}
	}
	return ctx.Err()
}

func (d *wholeFiles) Version(ctx context.Context, index int64) (string, error) {
	info, err := d.listing.Stat(ctx, int(index))
	if err != nil {
		return "", err
	}
	// The key and the field's name are part of the sample, and both depend on where the source starts.
	return fmt.Sprintf("%s\x00%s\x00%s %v", d.listing.Root(), d.listing.Key(int(index)), d.field, info), nil
}

func (d *wholeFiles) Close() error { return nil }
