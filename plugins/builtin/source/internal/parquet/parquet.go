// Package parquet is the source of Parquet and Arrow tables, which share all but the reading of a column.
package parquet

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// Source reads Parquet files.
func Source() op.Source {
	spec := op.Spec{
		Name: "parquet", Kind: op.Reader, Opaque: true,
		Doc:    "Reads the rows of Parquet files, by page and only the needed columns. Structs and lists keep their nesting.",
		Params: params(),
	}
	return op.Source{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		columns := p.Strings("columns")
		format := shards.Format{
			Name: spec.Name, Revision: 4, Extensions: []string{"parquet", "parq", "pq"},
			Scan:     func(s *shards.Scan) (any, error) { return scan(s, columns) },
			Outdated: lacksStructs,
			Columnar: true, Looks: func(head []byte) bool { return bytes.HasPrefix(head, []byte("PAR1")) },
		}
		if len(columns) > 0 {
			format.Stated = fmt.Sprintf("%q", columns) // The pages of others are not indexed.
		}
		return shards.Open(ctx, format, p, env, func(set *shards.Set) (op.Dataset, error) {
			t, blobs, err := newTable(set, columns, env)
			switch {
			case err != nil:
				return nil, err
			case set.Streamed():
				return &streamed{t, columns}, nil
			}
			return newIndexed(t, blobs, env.Memory), nil
		})
	}}
}

func params() []op.Param {
	all := append(shards.Params(column.Param()), shards.StreamParam())
	return slices.DeleteFunc(all, func(p op.Param) bool { return p.Name == shards.ExpansionParam().Name })
}

// table is the files' columns, joined by name.
type table struct {
	*shards.Set
	fields []string  // the leaves' names, sorted
	joined []*joined // of the fields
	nested []nested
	// companions leads from a field to one that completes it: the shapes of tensors, or the paths of files.
	companions map[int]int

	labels     labels
	links      links
	partitions map[string]*partition
}

// newTable also returns where each file's index has its contents.
func newTable(set *shards.Set, columns []string, env op.Env) (*table, []index.Blob, error) {
	d := &table{Set: set, companions: map[int]int{}, labels: labels{}}
	fields, blobs, err := d.joinFiles(set, columns)
	if err != nil {
		return nil, nil, err
	}
	d.addPartitions(fields, set.Listing(), columns)
	if len(fields) > column.MaxFields {
		return nil, nil, fmt.Errorf("%s: %w", set.Listing().Root(), column.ErrTooMany)
	}
	all := slices.Sorted(maps.Keys(fields))
	if err := column.CheckChoice(columns, all); err != nil {
		return nil, nil, err
	}
	schema := record.Schema{Fields: map[string]record.Type{}}
	for i, name := range all {
		f := fields[name]
		d.fields, d.joined, schema.Fields[name] = append(d.fields, name), append(d.joined, f), record.Type{}
		f.Nullable = f.Nullable || set.Streamed() // A later file may have nulls.
		if !f.Nullable && !f.Untyped && !f.reshaped && f.files == set.Listing().Len() {
			schema.Fields[name] = f.declared()
		} else if !f.Untyped && !f.reshaped {
			schema.Fields[name] = f.declared().OrNull()
		}
		if d.labels[name].differs() && !set.Streamed() { // Streamed files must agree.
			f.labels = d.labels[name]
		}
		other := f.shapeField
		if f.mayLink() {
			other = f.PathField
		}
		if at, ok := slices.BinarySearch(all, other); ok && other != "" {
			d.companions[i] = at
		}
	}
	d.groupNested(schema)
	if slices.ContainsFunc(d.joined, (*joined).mayLink) {
		if err := d.links.confine(set.Listing(), env); err != nil {
			return nil, nil, err
		}
	}
	set.Describe(schema)
	return d, blobs, nil
}

// joinFiles joins the files' columns and their classes by name.
func (d *table) joinFiles(set *shards.Set, columns []string) (fields map[string]*joined, contents []index.Blob, err error) {
	fields = map[string]*joined{}
	d.links.pathFields = map[int][]string{}
	err = shards.EachMeta(set, func(i int, file layout) error {
		contents = append(contents, file.Contents)
		d.labels.add(i, file.Classes)
		d.links.add(i, file.Leaves)
		return join(fields, file.Leaves, i, set.Listing(), columns)
	})
	if err != nil {
		return nil, nil, err
	}
	return fields, contents, d.labels.join(set, columns)
}

// addPartitions adds the columns in folder names. One that the files hold too is read from the files.
func (d *table) addPartitions(fields map[string]*joined, listing *storage.Listing, columns []string) {
	d.partitions = readPartitions(listing)
	for name, p := range d.partitions {
		if fields[name] != nil || !column.Chosen(columns, name) {
			delete(d.partitions, name)
			continue
		}
		fields[name] = &joined{leaf: leaf{Name: name, Type: p.columnType()}, files: len(p.cells)}
	}
}

func (d *table) Info() op.DatasetInfo {
	info := d.Set.Info()
	info.Columnar = true
	if field := d.labels.main(); field != "" {
		info.Classes, info.LabelField = d.labels[field].names, field
	}
	return info
}
