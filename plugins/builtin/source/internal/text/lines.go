package text

import (
	"context"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

const field = "text"

// Source reads lines of text.
func Source() op.Source {
	spec := op.Spec{
		Name: "lines", Kind: op.Reader,
		Doc: "Reads each line of text files as one sample, without its line end.",
		Params: append(shards.Params(
			op.Param{Name: "keep_blank", Type: op.Bool, Default: false, Doc: "Keep lines that are empty, or only spaces and tabs."},
			shards.EncodingParam(),
		), shards.StreamParam()),
		Writes: []op.Port{{Field: field, Type: record.Type{Kind: record.String}}},
	}
	return op.Source{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		keepBlank := p.Bool("keep_blank")
		format := shards.Format{
			Name: spec.Name, Options: []any{keepBlank}, Extensions: []string{"txt", "text"}, Encoding: p.String("encoding"),
			Scan: func(s *shards.Scan) (any, error) { return nil, scan(s, keepBlank) },
		}
		return shards.Open(ctx, format, p, env, func(set *shards.Set) (op.Dataset, error) {
			if set.Streamed() {
				return set.Stream(find.Schema(spec), func(file shards.Shard) (shards.Splitter, shards.NewDecoder, error) {
					lines := NewScanner(file.In)
					lines.KeepBlank = keepBlank
					return lines, newDecoder, nil
				}), nil
			}
			return set.Records(find.Schema(spec), newDecoder), nil
		})
	}}
}

func scan(s *shards.Scan, keepBlank bool) error {
	lines := NewScanner(s.In)
	lines.KeepBlank = keepBlank
	for s.More() && lines.Next() {
		s.AddRecord(lines.Entry, lines.Text)
		s.Hash(lines.Text)
	}
	return lines.Err
}

func newDecoder(_ context.Context, want func(string) bool) shards.Decoder {
	wanted := want(field)
	return func(r shards.Record, c *op.Chunk, it *op.Item) error {
		if wanted {
			it.Set(field, record.Value{Kind: record.String, Data: r.Keep(c, r.Data)})
		}
		return CheckUTF8(r.Data)
	}
}
