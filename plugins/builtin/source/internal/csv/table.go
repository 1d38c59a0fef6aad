package csv

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/text"
)

// table is the columns of all files, joined by name.
type table struct {
	fields []field
	files  []layout
	notation
}

type field struct {
	name string
	column.Type
}

// joined is a column over all files.
type joined struct {
	columnTally
	wordFile string
	files    int
}

func (t *table) join(set *shards.Set) (map[string]joined, error) {
	columns := map[string]joined{}
	return columns, shards.EachMeta(set, func(i int, file layout) error {
		t.files = append(t.files, file)
		for _, c := range file.Columns {
			if c.Unnamed && c.Forms&^empty == 0 {
				continue
			}
			all := columns[c.Name]
			if all.Forms&word == 0 {
				all.Word, all.WordLine, all.wordFile = c.Word, c.WordLine, set.Listing().Key(i)
			}
			all.Forms, all.Lean, all.files = all.Forms|c.Forms, all.Lean+c.Lean, all.files+1
			columns[c.Name] = all
		}
		return nil
	})
}

func (o options) open(set *shards.Set, types map[string]record.DType) (op.Dataset, error) {
	t := &table{notation: o.notation}
	columns, err := t.join(set)
	if err != nil {
		return nil, err
	}
	if len(o.Names) == 0 {
		t.doubtHeaders(set)
	}
	names := slices.Sorted(maps.Keys(columns))
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if !slices.Contains(names, name) {
			return nil, op.BadParam("types", "has an %w", op.Unknown("column", name, names))
		}
	}
	schema := record.Schema{Fields: map[string]record.Type{}}
	for _, name := range names {
		c := columns[name]
		dtype, chosen := types[name]
		if !chosen {
			dtype = c.Forms.dtype()
			t.doubtStrings(set, name, c)
		}
		f := field{name, column.Type{Kind: record.Tensor, DType: dtype}}
		if dtype == 0 {
			f.Kind = record.String
		}
		t.fields, schema.Fields[name] = append(t.fields, f), f.Declared()
		if c.files < len(t.files) || (dtype != 0 || len(o.Nulls) > 0) && c.Forms&empty != 0 {
			schema.Fields[name] = record.Type{} // It may be null.
		}
	}
	return set.Records(schema, t.newDecoder), nil
}

func (t *table) newDecoder(_ context.Context, want func(string) bool) shards.Decoder {
	wanted := slices.DeleteFunc(slices.Clone(t.fields), func(f field) bool { return !want(f.name) })
	var row splitter
	places := make([]int, len(wanted)) // where each field was last found, which is usually right
	return func(r shards.Record, c *op.Chunk, it *op.Item) (err error) {
		file := &t.files[r.File]
		if err := file.read(&row, r.Data); err != nil {
			return err
		}
		for i, f := range wanted {
			if at := places[i]; at < 0 || at >= len(file.Columns) || file.Columns[at].Name != f.name {
				places[i] = slices.IndexFunc(file.Columns, func(c columnTally) bool { return c.Name == f.name })
			}
			var cell column.Cell
			if places[i] >= 0 {
				if cell, err = t.parseCell(row.cells[places[i]], f.DType); err != nil {
					return fmt.Errorf("column %q: %w", f.name, err)
				}
			}
			it.Set(f.name, f.Build(c, []column.Cell{cell}))
		}
		return nil
	}
}

func (l *layout) read(row *splitter, data []byte) error {
	if err := text.CheckUTF8(data); err != nil {
		return err
	}
	if err := row.split(l.dialect, data); err != nil {
		return err
	}
	return l.checkWidth(row)
}
