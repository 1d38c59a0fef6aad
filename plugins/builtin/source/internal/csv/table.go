package csv

import (
	"bytes"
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
	options
}

type field struct {
	name string
	column.Type
}

// joined is a column over all files.
type joined struct {
	tally
	files int
}

func (t *table) join(set *shards.Set) (map[string]joined, error) {
	columns := map[string]joined{}
	return columns, shards.EachMeta(set, func(i int, file layout) error {
		t.files = append(t.files, file)
		var shown forms
		for _, c := range file.Columns {
			if c.Forms.dtype() != 0 {
				shown |= c.Forms & (point | comma)
			}
		}
		for _, c := range file.Columns {
			if c.Unnamed && c.Forms&^empty == 0 {
				continue
			}
			c.Forms = c.Forms.settleMark(shown)
			all := columns[c.Name]
			all.merge(c.tally, set.Listing().Key(i))
			all.files++
			columns[c.Name] = all
		}
		return nil
	})
}

func (o options) open(set *shards.Set, types map[string]record.DType) (op.Dataset, error) {
	t := &table{options: o}
	columns, err := t.join(set)
	if err != nil {
		return nil, err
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
		dtype, err := c.typeOf(name, types)
		if err != nil {
			return nil, err
		}
		f := field{name, column.Type{Kind: record.Tensor, DType: dtype}}
		if dtype == 0 {
			f.Kind = record.String
		}
		t.fields, schema.Fields[name] = append(t.fields, f), f.Declared()
		if c.files < len(t.files) || dtype != 0 && c.Forms&(empty|missing) != 0 || len(o.Nulls) > 0 && c.Forms&empty != 0 {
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
			return withSpan(err, r.Data)
		}
		for i, f := range wanted {
			if at := places[i]; at < 0 || at >= len(file.Columns) || file.Columns[at].Name != f.name {
				places[i] = slices.IndexFunc(file.Columns, func(c fileColumn) bool { return c.Name == f.name })
			}
			var cell column.Cell
			if at := places[i]; at >= 0 {
				if cell, err = t.notationOf(file.Columns[at].Forms).parseCell(row.cells[at], f.DType); err != nil {
					return fmt.Errorf("column %q: %w", f.name, err)
				}
			}
			it.Set(f.name, f.Build(c, []column.Cell{cell}))
		}
		return nil
	}
}

func (t *table) notationOf(f forms) notation {
	if t.DecimalComma || f&(comma|maybeComma) != 0 {
		return notation{mark: ',', nulls: t.Nulls}
	}
	return notation{mark: '.', nulls: t.Nulls}
}

// withSpan tells how much of the file goes with a bad row.
func withSpan(err error, row []byte) error {
	if lines := bytes.Count(row, []byte("\n")) + 1; lines > 1 {
		return fmt.Errorf("a quote joins %d lines into this row: %w", lines, err)
	}
	return err
}

func (l *layout) read(row *splitter, data []byte) error {
	if err := text.CheckUTF8(data); err != nil {
		return err
	}
	if err := row.split(l.dialect, data); err != nil {
		return err
	}
	if had := len(row.cells); !l.fit(row) {
		return fmt.Errorf("it has %d cell(s), but there are %d columns; give one for each and quote any that holds %q, "+
			"or check `delimiter` and `skip_lines`", had, len(l.Columns), l.Delimiter)
	}
	return nil
}
