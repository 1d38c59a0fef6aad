// Package ranges makes a source of an op.Format, such as a Wasm plugin has. The format is not trusted: it
// sees one file at a time, and all that it says is checked.
package ranges

import (
	"context"
	"fmt"
	"slices"
	"unique"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// Source adds the parameters that all indexed sources have.
func Source(f op.Format) op.Source {
	spec := f.Spec
	spec.Params = append(shards.Params(f.Spec.Params...), find.ExcludeParam())
	return op.Source{Spec: spec, Code: f.Code, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		reader, err := f.Bind(p)
		if err != nil {
			return nil, err
		}
		// An index is only as good as the code and the parameters that made it.
		options := []any{f.Code}
		for _, param := range f.Spec.Params {
			options = append(options, param.Name, fmt.Sprintf("%#v", p[param.Name]))
		}
		format := shards.Format{
			Name: spec.Name, Options: options, Extensions: spec.Extensions, Manifest: spec.Manifest,
			// Any bytes may start a file of an unknown format, so only its name says that it is compressed.
			Unpacked: func(name string, _ []byte) bool { return plainName(name, spec.Extensions) == name },
			Scan:     func(s *shards.Scan) (any, error) { return scan(s, reader) },
			Arrange: func(ctx context.Context, listing *storage.Listing) (*storage.Listing, error) {
				return arrange(ctx, listing, spec, reader, env.Log)
			},
		}
		return shards.Open(ctx, format, p, env, func(set *shards.Set) (op.Dataset, error) { return open(set, reader) })
	}}
}

// plainName is a file's name less the extension of a compressor, unless that is the format's own.
func plainName(name string, extensions []string) string {
	if find.HasExtension(name, extensions) {
		return name
	}
	return find.UnpackedName(name)
}

// dataset reads the bytes of a chunk's records, and then has the format decode them in one call.
type dataset struct {
	shards.Indexed
	op.Versioned
	reader op.FormatReader
}

func open(set *shards.Set, reader op.FormatReader) (op.Dataset, error) {
	headers := make([]unique.Handle[string], set.Listing().Len()) // Most files have the same.
	err := shards.EachMeta(set, func(file int, header []byte) error {
		headers[file] = unique.Make(string(header))
		return nil
	})
	const usualFields = 4
	decode := func(r shards.Record, c *op.Chunk, it *op.Item) error {
		row := c.Tensor(record.Int64, record.NoRole, record.Shape{})
		record.Elements[int64](row)[0] = r.Row
		it.Fields = slices.Grow(it.Fields[:0], usualFields)
		it.Set("data", record.NewBytes(r.Keep(c, r.Data)))
		it.Set("header", record.Value{Kind: record.Bytes, Shared: true, Data: record.NewString(headers[r.File].Value()).Data})
		it.Set("row", row)
		return nil
	}
	raw := set.Records(record.Schema{Open: true}, func(context.Context, func(string) bool) shards.Decoder { return decode })
	return &dataset{raw, set, reader}, err
}

func (d *dataset) Read(ctx context.Context, c *op.Chunk, want func(string) bool) error {
	if err := d.Indexed.Read(ctx, c, want); err != nil {
		return err
	}
	return d.decode(ctx, c, want, len(c.Items), func(i int) *op.Item { return &c.Items[i] })
}

func (d *dataset) Load(ctx context.Context, request op.LoadRequest) (op.Segment, *op.Cursor, error) {
	raw, _, err := d.Indexed.Load(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	return &segment{raw, d, request.Want}, nil, nil
}

type segment struct {
	op.Segment
	dataset *dataset
	want    func(string) bool
}

func (s *segment) Read(ctx context.Context, c *op.Chunk, rows []op.Row) error {
	if err := s.Segment.Read(ctx, c, rows); err != nil {
		return err
	}
	return s.dataset.decode(ctx, c, s.want, len(rows), func(i int) *op.Item { return rows[i].Item })
}
