// Package csv is the source of delimited tables.
package csv

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// Source reads CSV and TSV.
func Source() op.Source {
	spec := op.Spec{
		Name: "csv", Kind: op.Reader, Opaque: true,
		Doc: "Reads each row of CSV or TSV files as one sample. A column is numeric only if all its cells are plain numbers.",
		Params: append(shards.Params(
			op.Param{Name: "delimiter", Type: op.String, Doc: "The character between cells. By default a comma, tab, semicolon or bar is detected."},
			op.Param{Name: "names", Type: op.Strings, Doc: "The columns' names, for files that have no header."},
			op.Param{Name: "skip_lines", Type: op.Int, Default: 0, Min: new(0.0), Doc: "Lines to pass over at the start of each file, such as a title."},
			op.Param{Name: "types", Type: op.Any, Doc: "A map from column to string, bool, int32, int64, float32 or float64."},
			op.Param{Name: "quotes", Type: op.Bool, Default: true, Doc: "Whether a cell that starts with a double quote runs to the closing one."},
			shards.EncodingParam(),
		),
			op.Param{Name: "decimal", Type: op.String, Default: ".", Choices: []string{".", ","}, Doc: "The decimal mark of numbers."},
			op.Param{Name: "nulls", Type: op.Strings, Doc: "Cells that mean null in any column, such as NA."},
		),
	}
	return op.Source{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		o := options{p.String("delimiter"), p.Bool("quotes"), p.Int("skip_lines"), p.Strings("names"), notation{p.String("decimal") == ",", p.Strings("nulls")}}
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
		return shards.Open(ctx, format, p, env, func(set *shards.Set) (op.Dataset, error) { return o.open(set, types) })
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
