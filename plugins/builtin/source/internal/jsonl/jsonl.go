// Package jsonl is the source of JSON lines, and the operator that parses JSON by the same rules.
package jsonl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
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
		Doc:    "Reads one JSON object a line, or the objects of one array. Objects keep their nesting, and a field of numbers in arrays becomes a tensor.",
		Params: append(shards.Params(column.Param(), shards.EncodingParam()), shards.StreamParam()),
	}
	return op.Source{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		columns := p.Strings("columns")
		format := shards.Format{
			Name: spec.Name, Options: []any{columns}, Extensions: []string{"jsonl", "ndjson", "json", "jsonlines", "ldjson"}, Encoding: p.String("encoding"),
			Scan:     func(s *shards.Scan) (any, error) { return scan(s, columns) },
			Outdated: lacksKeys,
			Review:   func(set *shards.Set) error { return refuseStrangers(set, columns) },
		}
		return shards.Open(ctx, format, p, env, func(set *shards.Set) (op.Dataset, error) { return open(set, columns) })
	}}
}

func scan(s *shards.Scan, columns []string) (*survey, error) {
	seen := newSurvey(columns)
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
	all := newSurvey(nil)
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
	schema := record.Schema{Fields: map[string]record.Type{}}
	for _, f := range fields {
		schema.Fields[find.FieldName(f.path)] = f.declared
	}
	paths := all.paths(columns)
	if err := column.CheckChoice(columns, paths); err != nil && set.Streamed() {
		return nil, fmt.Errorf("%w; %s", err, shards.NotAtStart)
	} else if err != nil {
		return nil, err
	}
	if set.Streamed() {
		return openStreamed(set, fields, columns)
	}
	return set.Records(schema, newDecoder(fields, columns, nil)), nil
}

// newDecoder has unknown, unless it is nil, judge each key that is none of the fields.
func newDecoder(fields []field, columns []string, unknown func(want func(string) bool, nodes []node, i int32) error) shards.NewDecoder {
	return func(_ context.Context, want func(string) bool) shards.Decoder {
		layout := newLayout(slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return !want(find.FieldName(f.path)) }), "")
		return func(r shards.Record, c *op.Chunk, it *op.Item) error {
			t := tapes.Get().(*tape)
			defer tapes.Put(t)
			if err := t.parse(r.Data); err != nil {
				return err
			}
			for i := int32(1); unknown != nil && i < t.nodes[0].end; i = t.nodes[i].end {
				if err := unknown(want, t.nodes, i); err != nil {
					return err
				}
			}
			return layout.set(it, builder{nodes: t.nodes, chunk: c, columns: columns})
		}
	}
}

var tapes = sync.Pool{New: func() any { return new(tape) }}

// layout is the fields that are made of each row, with their names in the sample.
type layout struct {
	fields []field
	names  []string
	places map[string]int // by key
	dotted []int          // the fields whose keys hold a dot
}

func newLayout(fields []field, prefix string) layout {
	l := layout{fields: fields, names: make([]string, len(fields)), places: make(map[string]int, len(fields))}
	for i := range fields {
		l.names[i], l.places[fields[i].path] = find.FieldName(prefix+fields[i].path), i
		if strings.Contains(fields[i].path, ".") {
			l.dotted = append(l.dotted, i)
		}
	}
	return l
}

// set gives the item the fields of a parsed row. One that the row lacks is null.
func (l layout) set(it *op.Item, b builder) error {
	const usualFields = 64
	nodes := slices.Grow(make([]int32, 0, usualFields), len(l.fields))[:len(l.fields)]
	for i := int32(1); i < b.nodes[0].end; i = b.nodes[i].end {
		if field, ok := l.places[b.nodes[i].key]; ok {
			nodes[field] = i
		}
	}
	fresh := len(it.Fields) == 0
	for field, i := range nodes {
		var v *record.Value
		if fresh { // Set would search the fields for each.
			it.Fields = append(it.Fields, record.Field{Name: l.names[field]})
			v = &it.Fields[field].Value
		} else {
			it.Set(l.names[field], record.Value{})
			v = it.Get(l.names[field])
		}
		if i == 0 {
			continue
		}
		if err := b.field(v, &l.fields[field], i); err != nil {
			return err
		}
	}
	for _, field := range l.dotted {
		if err := reconcile(it, l.names[field], &l.fields[field], b.chunk); err != nil {
			return err
		}
	}
	return nil
}

// reconcile gives a key such as "a.b" one value with the member b of an object a, since one name stands for both.
func reconcile(it *op.Item, name string, f *field, c *op.Chunk) error {
	parent := members.Parent(&it.Sample, name)
	if parent == nil {
		return nil
	}
	path := name[len(parent.Name)+1:]
	inner, found := parent.Value.At(path, f.member(), c.Alloc)
	switch own := it.Get(name); {
	case !members.Holds(&parent.Value, path), !found && own.Kind == record.Null:
	case own.Kind == record.Null:
		*own = inner
	case !own.Equal(inner):
		return fmt.Errorf("%q is both a key and a path into %q, with two different values; rename one of them", name, parent.Name)
	}
	return nil
}
