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
	forms  forms
	chosen bool // by the user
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
		shown := file.shownMarks()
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
		_, chosen := types[name]
		f := field{name, column.Type{Kind: record.Tensor, DType: dtype}, c.Forms, chosen}
		if dtype == 0 {
			f.Kind = record.String
		}
		t.fields, schema.Fields[name] = append(t.fields, f), f.Declared()
		if set.Streamed() || c.files < len(t.files) || dtype != 0 && c.Forms&(empty|missing) != 0 || len(o.Nulls) > 0 && c.Forms&empty != 0 {
			schema.Fields[name] = f.Declared().OrNull()
		}
	}
	if set.Streamed() {
		return set.Stream(schema, t.split), nil
	}
	return set.Records(schema, func(_ context.Context, want func(string) bool) shards.Decoder {
		d := t.decoder(want)
		return func(r shards.Record, c *op.Chunk, it *op.Item) error {
			return d.decode(&t.files[r.File], r.Data, c, it)
		}
	}), nil
}

// decoder makes the fields of one chunk's rows.
type decoder struct {
	wanted []field
	places []int // where each field was last found, which is usually right
	row    splitter
	// notationOf says how to read a cell, or refuses it.
	notationOf func(to *field, from *fileColumn, cell []byte) (notation, error)
}

func (t *table) decoder(want func(string) bool) *decoder {
	wanted := slices.DeleteFunc(slices.Clone(t.fields), func(f field) bool { return !want(f.name) })
	return &decoder{
		wanted: wanted, places: make([]int, len(wanted)),
		notationOf: func(_ *field, from *fileColumn, _ []byte) (notation, error) { return t.notationOf(from.Forms), nil },
	}
}

func (d *decoder) decode(file *layout, data []byte, c *op.Chunk, it *op.Item) error {
	if err := file.read(&d.row, data); err != nil {
		return withSpan(err, data)
	}
	for i := range d.wanted {
		f := &d.wanted[i]
		if at := d.places[i]; at < 0 || at >= len(file.Columns) || file.Columns[at].Name != f.name {
			d.places[i] = slices.IndexFunc(file.Columns, func(c fileColumn) bool { return c.Name == f.name })
		}
		var cell column.Cell
		if at := d.places[i]; at >= 0 {
			n, err := d.notationOf(f, &file.Columns[at], d.row.cells[at])
			if err == nil {
				cell, err = n.parseCell(d.row.cells[at], f.DType)
			}
			if err != nil {
				return fmt.Errorf("column %q: %w", f.name, err)
			}
		}
		it.Set(f.name, f.Build(c, []column.Cell{cell}))
	}
	return nil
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
