// Package tfrecord is the source of TensorFlow's record files.
package tfrecord

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

const rawField = "data"

// Source reads TFRecord files.
func Source() op.Source {
	spec := op.Spec{
		Name: "tfrecord", Kind: op.Reader, Opaque: true,
		Doc: "Reads tf.train.Examples, and checks their checksums. A feature with one value in every record is a scalar.",
		Params: append(shards.Params(
			op.Param{Name: "raw", Type: op.Bool, Default: false, Doc: "Give each record as bytes in the field data, rather than parse it."},
		), shards.StreamParam()),
	}
	return op.Source{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		format := shards.Format{
			Name: spec.Name, Options: []any{p.Bool("raw")}, Extensions: []string{"tfrecord", "tfrecords", "tfrec", "record"}, Scan: scan,
			// A record's length may look like a compressor's magic.
			Unpacked: func(_ string, head []byte) bool { return isHead(head) }, Looks: isHead,
		}
		if !p.Bool("raw") {
			return shards.Open(ctx, format, p, env, open)
		}
		format.Scan = func(s *shards.Scan) (any, error) { return nil, eachEntry(s, func([]byte) error { return nil }) }
		return shards.Open(ctx, format, p, env, func(set *shards.Set) (op.Dataset, error) {
			return dataset(set, record.Schema{}.With(rawField, record.Type{Kind: record.Bytes}), newRawDecoder), nil
		})
	}}
}

func dataset(set *shards.Set, schema record.Schema, newDecoder shards.NewDecoder) op.Dataset {
	if !set.Streamed() {
		return set.Records(schema, newDecoder)
	}
	return set.Stream(schema, func(file shards.Shard) (shards.Splitter, shards.NewDecoder, error) {
		return &frames{in: file.In}, newDecoder, nil
	})
}

func newRawDecoder(_ context.Context, want func(string) bool) shards.Decoder {
	return func(r shards.Record, c *op.Chunk, it *op.Item) error {
		data, err := payload(r.Data)
		if err == nil && want(rawField) {
			it.Set(rawField, record.NewBytes(r.Keep(c, data)))
		}
		return err
	}
}

func parseEntry(features []feature, entry []byte) ([]feature, error) {
	example, err := payload(entry)
	if err != nil {
		return features, err
	}
	return parseExample(features, example)
}

func open(set *shards.Set) (op.Dataset, error) {
	all := &survey{Features: map[string]*tally{}}
	if err := shards.EachMeta(set, all.merge); err != nil {
		return nil, err
	}
	if all.Examples == 0 {
		return nil, fmt.Errorf("%s record 0: its checksum is wrong, or %w", set.Listing().Location(0), errNoExample)
	}
	fields, schema := map[string]field{}, record.Schema{Fields: map[string]record.Type{}}
	for name := range all.Features {
		f, declared := all.field(name)
		if set.Streamed() {
			declared = record.Type{} // A later record may lack it, or have another length.
		}
		fields[name], schema.Fields[f.name] = f, declared
	}
	return dataset(set, schema, func(_ context.Context, want func(string) bool) shards.Decoder {
		d := &decoder{fields: maps.Clone(fields), want: want, streamed: set.Streamed()}
		maps.DeleteFunc(d.fields, func(_ string, f field) bool { return !want(f.name) })
		return d.decode
	}), nil
}

type decoder struct {
	fields   map[string]field // the wanted ones, by feature
	features []feature
	want     func(string) bool
	streamed bool
}

func (d *decoder) decode(r shards.Record, c *op.Chunk, it *op.Item) (err error) {
	if d.features, err = parseEntry(d.features[:0], r.Data); err != nil {
		return err
	}
	for i := range d.features {
		given := &d.features[i]
		f, wanted := d.fields[string(given.name)]
		switch {
		case !wanted && d.streamed && d.want(find.FieldName(string(given.name))):
			return fmt.Errorf("feature %q is new here, and %s", given.name, shards.NotAtStart)
		case !wanted:
		case given.kind != 0 && given.kind != f.kind && d.streamed:
			return fmt.Errorf("feature %q is a %s here, and not a %s; %s", given.name, given.kind, f.kind, shards.NotAtStart)
		case given.kind != 0 && given.kind != f.kind:
			return fmt.Errorf("feature %q is a %s here, but a %s in most records", given.name, given.kind, f.kind)
		case f.scalar && given.count != 1:
			return fmt.Errorf("feature %q has %d values here, and not one; %s", given.name, given.count, shards.NotAtStart)
		default:
			it.Set(f.name, f.value(given, r, c))
		}
	}
	for _, f := range d.fields {
		if it.Get(f.name) == nil {
			it.Set(f.name, record.Value{})
		}
	}
	return nil
}

func (f field) value(given *feature, r shards.Record, c *op.Chunk) record.Value {
	if f.kind == bytesList {
		items := make([]record.Value, 0, given.count)
		given.eachRun(func(data []byte) { items = append(items, record.NewBytes(r.Keep(c, data))) })
		if f.scalar {
			return items[0]
		}
		return record.NewList(items)
	}
	shape := record.Dims(given.count)
	if f.scalar {
		shape = record.Shape{}
	}
	v := c.Tensor(f.dtype(), record.NoRole, shape)
	out := v.Data[:0]
	given.eachRun(func(values []byte) {
		if f.kind == floatList {
			out = append(out, values...)
			return
		}
		for len(values) > 0 {
			n, size := binary.Uvarint(values)
			out, values = binary.LittleEndian.AppendUint64(out, n), values[size:]
		}
	})
	return v
}
