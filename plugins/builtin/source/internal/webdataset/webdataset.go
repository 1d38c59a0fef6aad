// Package webdataset is the source of tar shards.
package webdataset

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"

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
		}, shards.StreamParam()),
	}
	return op.Source{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		format := shards.Format{
			Name: spec.Name, Revision: 1, Extensions: []string{"tar", "tgz", "tzst", "tbz", "tbz2", "txz"}, Looks: looksLikeTar, Scan: scan,
			Keyed: true, SegmentRecords: segmentSamples,
		}
		return shards.Open(ctx, format, p, env, func(set *shards.Set) (op.Dataset, error) { return open(set, p.Bool("decode")) })
	}}
}

func open(set *shards.Set, typed bool) (op.Dataset, error) {
	// Later samples of a stream may have fields that the first ones lack.
	schema := record.Schema{Fields: map[string]record.Type{}, Open: set.Streamed()}
	err := shards.EachMeta(set, func(_ int, fields map[string]bool) error {
		for field := range fields {
			schema.Fields[field] = typeOf(field, typed)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	newDecoder := func(_ context.Context, want func(string) bool) shards.Decoder { return decoder{typed, want}.decode }
	if !set.Streamed() {
		return set.Records(schema, newDecoder), nil
	}
	return set.Stream(schema, func(file shards.Shard) (shards.Splitter, shards.NewDecoder, error) {
		return newSplitter(file.In), newDecoder, nil
	}), nil
}

type decoder struct {
	typed bool
	want  func(string) bool
}

// errMoved is for a record whose headers were sound when it was found.
var errMoved = op.Fatal(errors.New("the shard is damaged, or differs from the one that was indexed; delete its index, and index it again"))

func (d decoder) decode(r shards.Record, c *op.Chunk, it *op.Item) error {
	in := bytes.NewReader(r.Data)
	members := tar.NewReader(in)
	for end := 0; end < len(r.Data); {
		h, err := nextMember(members)
		if err != nil {
			return errMoved
		}
		start := len(r.Data) - in.Len()
		if end = start + int(storedSize(h)); end > len(r.Data) {
			return errMoved
		}
		key, field, ok := split(h)
		if !ok {
			continue
		}
		if it.Key = key; !d.want(field) {
			continue
		}
		value, err := valueOf(h, typeOf(field, d.typed), c, r.Data[start:end])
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
