// Package jsonl is the source of JSON lines, and the operator that parses JSON by the same rules.
package jsonl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/text"
)

// Source reads JSON lines.
func Source() op.Source {
	spec := op.Spec{
		Name: "jsonl", Kind: op.Reader, Opaque: true,
		Doc:    "Reads one JSON object a line, or the objects of one array. Nested keys become fields with dotted names, and arrays of numbers tensors.",
		Params: append(shards.Params(column.Param(), shards.EncodingParam()), shards.StreamParam()),
	}
	return op.Source{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		columns := p.Strings("columns")
		format := shards.Format{
			Name: spec.Name, Options: []any{columns}, Extensions: []string{"jsonl", "ndjson", "json", "jsonlines", "ldjson"}, Encoding: p.String("encoding"),
			Scan:   func(s *shards.Scan) (any, error) { return scan(s, columns) },
			Review: func(set *shards.Set) error { return refuseStrangers(set, columns) },
		}
		return shards.Open(ctx, format, p, env, func(set *shards.Set) (op.Dataset, error) { return open(set, columns) })
	}}
}

func scan(s *shards.Scan, columns []string) (*survey, error) {
	seen := &survey{Fields: map[string]*tally{}, columns: columns}
	var t tape
	add := func(e index.Entry, row []byte) error {
		s.AddRecord(e, row)
		s.Hash(row)
		if err := t.parse(row); err == nil {
			if err := seen.addRow(t.nodes); err != nil {
				return fmt.Errorf("line %d: %w", e.Line, err)
			}
		} else if seen.Fault == "" {
			seen.Fault = fmt.Sprintf("line %d: %v", e.Line, err)
		}
		return nil
	}
	if seen.Document = isDocument(s.In); seen.Document {
		for d := newDocument(s.In); s.More(); {
			row, e, err := d.next()
			if err == nil {
				err = add(e, row)
			}
			if err == io.EOF {
				break
			} else if err != nil {
				return nil, err
			}
		}
		return seen, nil
	}
	lines := text.NewScanner(s.In)
	for s.More() && lines.Next() {
		if err := add(lines.Entry, lines.Text); err != nil {
			return nil, err
		}
	}
	return seen, lines.Err
}

func open(set *shards.Set, columns []string) (op.Dataset, error) {
	all := &survey{Fields: map[string]*tally{}}
	err := shards.EachMeta(set, func(file int, seen survey) error {
		if all.Fault == "" && seen.Fault != "" {
			all.Fault = set.Listing().Location(file) + " " + seen.Fault
		}
		return all.merge(&seen)
	})
	if err != nil {
		return nil, err
	}
	if all.Rows == 0 {
		return nil, errors.New(all.Fault)
	}
	fields := all.fields()
	schema, paths := record.Schema{Fields: map[string]record.Type{}}, make([]string, len(fields))
	for i, f := range fields {
		var declared record.Type
		if paths[i] = f.path; f.full {
			declared = f.columnType().Declared()
		} else if f.Kind != null {
			declared = f.columnType().Declared().OrNull()
		}
		schema.Fields[find.FieldName(f.path)] = declared
	}
	if err := column.CheckChoice(columns, paths); err != nil && set.Streamed() {
		return nil, fmt.Errorf("%w; %s", err, shards.NotAtStart)
	} else if err != nil {
		return nil, err
	}
	if set.Streamed() {
		return openStreamed(set, fields, columns)
	}
	return set.Records(schema, newDecoder(fields, nil)), nil
}

// newDecoder has newCheck, unless it is nil, make a further check of each parsed row.
func newDecoder(fields []field, newCheck func(want func(string) bool) func([]node) error) shards.NewDecoder {
	return func(_ context.Context, want func(string) bool) shards.Decoder {
		wanted := slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return !want(find.FieldName(f.path)) })
		var check func([]node) error
		if newCheck != nil {
			check = newCheck(want)
		}
		return func(r shards.Record, c *op.Chunk, it *op.Item) error {
			s := scratches.Get().(*scratch)
			defer scratches.Put(s)
			err := s.parse(r.Data)
			if err == nil && check != nil {
				err = check(s.nodes)
			}
			if err != nil {
				return err
			}
			return s.set(wanted, "", c, it)
		}
	}
}

type scratch struct {
	tape
	cells []column.Cell
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// set gives the item the fields of the parsed row.
func (s *scratch) set(fields []field, prefix string, c *op.Chunk, it *op.Item) (err error) {
	for i := range fields {
		f := &fields[i]
		if s.cells, err = f.collect(s.cells[:0], s.nodes, 0, f.path, false, 0); err != nil {
			return err
		}
		it.Set(find.FieldName(prefix+f.path), f.columnType().Build(c, s.cells))
	}
	return nil
}
