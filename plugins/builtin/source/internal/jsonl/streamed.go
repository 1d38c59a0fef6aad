package jsonl

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/text"
)

// streamedTable is the fields that the start of the data has.
type streamedTable struct {
	set     *shards.Set
	layout  layout
	columns []string
	data    *data
}

func openStreamed(set *shards.Set, fields []field, columns []string) (op.Dataset, error) {
	t := &streamedTable{set: set, columns: columns}
	schema := record.Schema{Fields: map[string]record.Type{}}
	for i := range fields {
		f := &fields[i]
		f.fromStart = true
		schema.Fields[find.FieldName(f.path)] = loosen(f.declared.NotNull(), !f.varies && dtypes[f.Kind].Valid())
	}
	t.layout = newLayout(fields, "")
	var err error
	if t.data, _, err = findData(set); err != nil {
		return nil, err
	}
	return set.Stream(schema, t.split), nil
}

func (t *streamedTable) split(file shards.Shard) (shards.Splitter, shards.NewDecoder, error) {
	if mayBeStranger(t.set, file.File) && !slices.Contains(t.data.surveyed, file.File) {
		seen, err := scan(file.Head(), t.columns)
		if err == nil {
			err = t.data.admit(t.set, file.File, seen, false, t.columns)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	newDecoder := newDecoder(t.layout.fields, t.columns, t.checkKnown)
	if isDocument(file.In) {
		return newDocument(file.In), newDecoder, nil
	}
	return text.NewScanner(file.In), newDecoder, nil
}

// loosen keeps of a type what holds for later rows too. They may have a null, and any kind but in a field of numbers.
func loosen(start record.Type, numeric bool) record.Type {
	t := record.Type{Uniform: start.Uniform, Varies: !numeric && !start.Uniform, Members: maps.Clone(start.Members)}
	for path, m := range t.Members {
		m.Type, m.Exact = record.Type{Varies: m.Type.Varies}, false
		t.Members[path] = m
	}
	return t
}

// checkKnown fails a row whose node i is a value in a field that is wanted but not known.
func (t *streamedTable) checkKnown(want func(string) bool, nodes []node, i int32) error {
	key := nodes[i].key
	if _, known := t.layout.places[key]; known || !want(find.FieldName(key)) || !column.Chosen(t.columns, key) {
		return nil
	}
	if !slices.ContainsFunc(nodes[i:nodes[i].end], func(n node) bool { return n.kind != null && n.kind < array }) {
		return nil
	}
	return fmt.Errorf("field %q is new here; list the fields that you need in `columns`, since %s", key, shards.NotAtStart)
}
