// Package webdataset is the source of tar shards.
package webdataset

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// Source reads WebDataset shards.
func Source() op.Source {
	spec := op.Spec{
		Name: "webdataset", Kind: op.Reader, Opaque: true,
		Doc: "Reads tar shards. Members whose names agree up to the first dot are one sample, with a field for each extension.",
		Params: shards.Params(op.Param{
			Name: "decode", Type: op.Bool, Default: true,
			Doc: "Read cls, cls2, class, count, index, inx and id as integers, txt, text and transcript as strings, " +
				"and npy as tensors, rather than as bytes.",
		}, op.Param{
			Name: "stream", Type: op.Bool, Default: false,
			Doc: "Read shards from front to back with no index, which starts at once but gives the source no length.",
		}),
	}
	return op.Source{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		format := shards.Format{
			Name: spec.Name, Revision: 1, Extensions: []string{"tar", "tgz", "tzst", "tbz", "tbz2", "txz"}, Looks: looksLikeTar, Scan: scan,
		}
		if p.Bool("stream") {
			return openStreamed(ctx, format, p, env)
		}
		return shards.Open(ctx, format, p, env, func(set *shards.Set) (op.Dataset, error) {
			schema := record.Schema{Fields: map[string]record.Type{}}
			err := shards.EachMeta(set, func(_ int, fields map[string]bool) error {
				for field := range fields {
					schema.Fields[field] = typeOf(field, p.Bool("decode"))
				}
				return nil
			})
			if err != nil {
				return nil, err
			}
			return set.Records(schema, func(_ context.Context, want func(string) bool) shards.Decoder {
				return decoder{schema, want}.decode
			}), nil
		})
	}}
}

type decoder struct {
	schema record.Schema
	want   func(string) bool
}

func (d decoder) decode(r shards.Record, c *op.Chunk, it *op.Item) error {
	in := bytes.NewReader(r.Data)
	members := tar.NewReader(in)
	for end := 0; end < len(r.Data); {
		h, err := nextMember(members)
		if err != nil {
			return fmt.Errorf("its tar headers are damaged: %w", err)
		}
		start := len(r.Data) - in.Len()
		if end = start + int(storedSize(h)); end > len(r.Data) {
			return io.ErrUnexpectedEOF
		}
		key, field, ok := split(h)
		if !ok {
			continue
		}
		if it.Key = key; !d.want(field) {
			continue
		}
		value, err := valueOf(h, d.schema.Fields[field], c, r.Data[start:end])
		if err != nil {
			return err
		}
		if value.Kind != record.Tensor {
			value.Data = r.Keep(c, value.Data)
		}
		it.Set(field, value)
	}
	return nil
}
