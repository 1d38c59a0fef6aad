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
		Doc: "Reads each row of CSV or TSV files as one sample. A column is numeric if its cells are numbers, blanks, or words such as NA.",
		Params: append(shards.Params(
			op.Param{Name: "delimiter", Type: op.String, Doc: "The character between cells. By default a comma, tab, semicolon or bar is detected."},
			op.Param{Name: "names", Type: op.Strings, Doc: "The columns' names, for files that have no header."},
			op.Param{Name: "skip_lines", Type: op.Int, Default: 0, Min: new(0.0), Doc: "Lines to pass over at the start of each file."},
			op.Param{Name: "types", Type: op.Any, Doc: "A map from column to string, bool, int32, int64, float32 or float64."},
			op.Param{
				Name: "quotes", Type: op.Bool, Usual: true,
				Doc: "Whether a cell that starts with a double quote runs to the closing one. By default it does, unless only the other reading is well formed.",
			},
			shards.EncodingParam(),
		),
			op.Param{
				Name: "decimal", Type: op.String, Usual: ".", Choices: []string{".", ","},
				Doc: "The decimal mark of numbers. The other may then separate thousands. By default it is a point, or a comma where a file with semicolons shows that.",
			},
			op.Param{Name: "nulls", Type: op.Strings, Doc: "Cells that mean null in any column, even one of text."},
			op.Param{
				Name: "header", Type: op.Bool,
				Doc: "Whether the first row is the header, whatever it looks like. With false and no `names`, the columns are column_0, column_1 and so on.",
			},
			shards.StreamParam(),
		),
	}
	return op.Source{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		o, err := optionsOf(p)
		if err != nil {
			return nil, err
		}
		types, err := chosenTypes(p["types"])
		if err != nil {
			return nil, err
		}
		format := shards.Format{
			Name: spec.Name, Options: []any{o}, Stated: fmt.Sprint(o.quotesGiven, o.mark), Revision: 2,
			Extensions: []string{"csv", "tsv", "tab", "psv"}, Encoding: p.String("encoding"), Scan: o.scan,
		}
		return shards.Open(ctx, format, p, env, func(set *shards.Set) (op.Dataset, error) { return o.open(set, types) })
	}}
}

// options are the parameters that shape an index. The exported ones are part of every checkpoint.
type options struct {
	Delimiter    string
	Quotes       bool
	SkipLines    int
	Names        []string
	DecimalComma bool     `json:",omitzero"`
	Nulls        []string `json:",omitzero"`
	Header       *bool    `json:",omitzero"`

	quotesGiven bool
	mark        byte
}

func optionsOf(p op.Params) (options, error) {
	o := options{
		Delimiter: p.String("delimiter"), Quotes: p.Bool("quotes") || !p.Has("quotes"), quotesGiven: p.Has("quotes"),
		SkipLines: p.Int("skip_lines"), Names: p.Strings("names"), DecimalComma: p.String("decimal") == ",", Nulls: p.Strings("nulls"),
	}
	if p.Has("decimal") {
		o.mark = p.String("decimal")[0]
	}
	if p.Has("header") {
		o.Header = new(p.Bool("header"))
	}
	if o.Delimiter == `\t` { // as YAML leaves it outside double quotes
		o.Delimiter = "\t"
	}
	if len(o.Delimiter) > 1 || o.Delimiter == `"` || o.Delimiter == "\n" || o.Delimiter == "\r" {
		return o, op.BadParam("delimiter", "must be one ASCII character other than a quote or a line end, not %q", o.Delimiter)
	}
	return o, nil
}

func (o options) hasHeader() bool {
	if o.Header != nil {
		return *o.Header
	}
	return len(o.Names) == 0
}

// findsHeader reports whether the file itself must show which row is its header.
func (o options) findsHeader() bool { return o.Header == nil && len(o.Names) == 0 }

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
