package csv

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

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

func open(set *shards.Set, types map[string]record.DType, named bool) (op.Dataset, error) {
	t := &table{}
	columns, err := t.join(set)
	if err != nil {
		return nil, err
	}
	if !named {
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
		}
		if !chosen && c.Forms&word != 0 && c.Lean > 0 {
			set.Log().Warn(fmt.Sprintf("column %q is mostly numbers, but is read as strings since %s line %d has %q; "+
				"mend that, or give its type in `types`", name, c.wordFile, c.WordLine, c.Word))
		}
		f := field{name, column.Type{Kind: record.Tensor, DType: dtype}}
		if dtype == 0 {
			f.Kind = record.String
		}
		t.fields, schema.Fields[name] = append(t.fields, f), f.Declared()
		if c.files < len(t.files) || dtype != 0 && c.Forms&empty != 0 {
			schema.Fields[name] = record.Type{} // It may be null.
		}
	}
	return set.Records(schema, t.newDecoder), nil
}

// doubtHeaders warns of the first file whose header looks like a row, which would be lost unnoticed.
func (t *table) doubtHeaders(set *shards.Set) {
	for i, file := range t.files {
		if name := strayNumber(file.Columns); name != "" {
			set.Log().Warn(fmt.Sprintf("the first row of %s is taken as its header, but has the number %s; "+
				"if the file has no header, give the columns' `names`", set.Listing().Key(i), name))
			return
		}
	}
}

// strayNumber returns a column's name that is a number, unless such names count up, as years
// and pandas' default names do.
func strayNumber(columns []columnTally) string {
	var first string
	var last float64
	count := 0
	for _, c := range columns {
		x, err := strconv.ParseFloat(c.Name, 64)
		switch {
		case err != nil || math.IsNaN(x) || math.IsInf(x, 0):
			continue
		case count == 0:
			first = c.Name
		case x != last+1:
			return first
		}
		last, count = x, count+1
	}
	if count > 1 {
		return ""
	}
	return first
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
				if cell, err = parseCell(row.cells[places[i]], f.DType); err != nil {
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
