package jsonl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/text"
)

// streamedTable is the fields that the start of the data has.
type streamedTable struct {
	set     *shards.Set
	fields  []field // sorted by path
	columns []string
	data    *data
}

func openStreamed(set *shards.Set, fields []field, columns []string) (op.Dataset, error) {
	t := &streamedTable{set: set, fields: fields, columns: columns}
	schema := record.Schema{Fields: map[string]record.Type{}}
	for i := range fields {
		f := &fields[i]
		if f.fromStart = true; f.form == (form{Kind: null}) {
			f.Kind = str // A string can be read as nothing else.
		}
		schema.Fields[find.FieldName(f.path)] = record.Type{} // A later row may have a null.
	}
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
	newDecoder := newDecoder(t.fields, t.checkKnown)
	if isDocument(file.In) {
		return newDocument(file.In), newDecoder, nil
	}
	return text.NewScanner(file.In), newDecoder, nil
}

// checkKnown makes a check that fails a row with a value in a field that is wanted but not known.
func (t *streamedTable) checkKnown(want func(string) bool) func([]node) error {
	seen := &survey{Fields: map[string]*tally{}, columns: t.columns}
	harmless := 0 // of the fields seen
	return func(row []node) error {
		err := seen.addRow(row)
		if len(seen.Fields) == harmless {
			return err
		}
		var unknown []string
		for path, tally := range seen.Fields {
			_, known := slices.BinarySearchFunc(t.fields, path, func(f field, path string) int { return strings.Compare(f.path, path) })
			if known {
				continue
			}
			if delete(seen.Fields, path); !tally.onlyNull() && want(find.FieldName(path)) {
				unknown = append(unknown, path)
			}
		}
		if harmless = len(seen.Fields); unknown != nil {
			return fmt.Errorf("field %q is new here; list the fields that you need in `columns`, since %s", slices.Min(unknown), shards.NotAtStart)
		}
		return nil
	}
}
