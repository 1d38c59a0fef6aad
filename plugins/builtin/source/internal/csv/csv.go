// Package csv is the source of delimited tables.
package csv

import (
	"context"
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

// Source reads CSV and TSV.
func Source() op.Source {
	spec := op.Spec{
		Name: "csv", Kind: op.Reader, Opaque: true,
		Doc: "Reads each row of CSV or TSV files as one sample. A column is numeric only if all its cells are plain numbers.",
		Params: shards.Params(
			op.Param{Name: "delimiter", Type: op.String, Doc: "The character between cells. By default a comma, tab, semicolon or bar is detected."},
			op.Param{Name: "names", Type: op.Strings, Doc: "The columns' names, for files that have no header."},
			op.Param{Name: "skip_lines", Type: op.Int, Default: 0, Min: new(0.0), Doc: "Lines to pass over at the start of each file, such as a title."},
			op.Param{Name: "types", Type: op.Any, Doc: "A map from column to string, bool, int32, int64, float32 or float64."},
			op.Param{Name: "quotes", Type: op.Bool, Default: true, Doc: "Whether a cell that starts with a double quote runs to the closing one."},
			shards.EncodingParam(),
		),
	}
	return op.Source{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		o := options{p.String("delimiter"), p.Bool("quotes"), p.Int("skip_lines"), p.Strings("names")}
		if o.Delimiter == `\t` { // as YAML leaves it outside double quotes
			o.Delimiter = "\t"
		}
		if len(o.Delimiter) > 1 || o.Delimiter == `"` || o.Delimiter == "\n" || o.Delimiter == "\r" {
			return nil, op.BadParam("delimiter", "must be one ASCII character other than a quote or a line end, not %q", o.Delimiter)
		}
		types, err := chosenTypes(p["types"])
		if err != nil {
			return nil, err
		}
		format := shards.Format{Name: spec.Name, Options: []any{o}, Extensions: []string{"csv", "tsv"}, Encoding: p.String("encoding"), Scan: o.scan}
		return shards.Open(ctx, format, p, env, func(set *shards.Set) (op.Dataset, error) { return open(set, types) })
	}}
}

func chosenTypes(raw any) (map[string]record.DType, error) {
	names, ok := raw.(map[string]any)
	if !ok && raw != nil {
		return nil, op.BadParam("types", "must be a map such as {zip: string}")
	}
	types := map[string]record.DType{}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		given := fmt.Sprint(names[name])
		if types[find.FieldName(name)], ok = typeNames[given]; !ok {
			return nil, op.BadParam("types", "has an %w", op.Unknown("type", given, slices.Sorted(maps.Keys(typeNames))))
		}
	}
	return types, nil
}

// table is the columns of all files, joined by name.
type table struct {
	fields []field
	files  []layout
}

type field struct {
	name string
	column.Type
}

func open(set *shards.Set, types map[string]record.DType) (op.Dataset, error) {
	t := &table{}
	seen, files := map[string]forms{}, map[string]int{}
	err := shards.EachMeta(set, func(_ int, file layout) error {
		t.files = append(t.files, file)
		for _, c := range file.Columns {
			if !c.Unnamed || c.Forms&^empty != 0 {
				seen[c.Name] |= c.Forms
				files[c.Name]++
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(seen))
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if !slices.Contains(names, name) {
			return nil, op.BadParam("types", "has an %w", op.Unknown("column", name, names))
		}
	}
	schema := record.Schema{Fields: map[string]record.Type{}}
	for _, name := range names {
		dtype, chosen := types[name]
		if !chosen {
			dtype = seen[name].dtype()
		}
		f := field{name, column.Type{Kind: record.Tensor, DType: dtype}}
		if dtype == 0 {
			f.Kind = record.String
		}
		t.fields, schema.Fields[name] = append(t.fields, f), f.Declared()
		if files[name] < len(t.files) || dtype != 0 && seen[name]&(empty|word) != 0 {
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
