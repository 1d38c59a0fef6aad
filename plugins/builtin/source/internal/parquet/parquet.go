// Package parquet is the source of Parquet tables.
package parquet

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/lru"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// Source reads Parquet files.
func Source() op.Source {
	spec := op.Spec{
		Name: "parquet", Kind: op.Reader, Opaque: true,
		Doc:    "Reads the rows of Parquet files, by page and only the needed columns. A struct's members become fields with dotted names.",
		Params: slices.DeleteFunc(shards.Params(column.Param()), func(p op.Param) bool { return p.Name == shards.ExpansionParam().Name }),
	}
	return op.Source{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		format := shards.Format{
			Name: spec.Name, Revision: 2, Extensions: []string{"parquet", "parq", "pq"}, Scan: scan,
			Columnar: true, Looks: func(head []byte) bool { return bytes.HasPrefix(head, []byte("PAR1")) },
			Unpacked: func(string, []byte) bool { return true },
		}
		return shards.Open(ctx, format, p, env, func(set *shards.Set) (op.Dataset, error) { return open(set, p.Strings("columns"), env) })
	}}
}

type dataset struct {
	*shards.Blocks[block]
	fields []string  // sorted
	joined []*joined // of the fields
	// companions leads from a field to one that completes it: the shapes of tensors, or the paths of files.
	companions map[int]int
	groups     [][]group // by file
	footers    *lru.Cache[int, *footer]

	labels     labels
	links      links
	partitions map[string]*partition

	// decoding bounds the memory of the blocks being loaded to decodingBytes, unless one needs more.
	decoding      *semaphore.Weighted
	decodingBytes int64
	whole         sync.Mutex // held while a large page is in memory
	tooLarge      sync.Once
}

func open(set *shards.Set, columns []string, env op.Env) (op.Dataset, error) {
	d := &dataset{companions: map[int]int{}, labels: labels{}, decodingBytes: min(set.Budget().Ration()/2+1, mostDecoding)}
	d.decoding = semaphore.NewWeighted(d.decodingBytes)
	fields, err := d.joinFiles(set, columns)
	if err != nil {
		return nil, err
	}
	d.addPartitions(fields, set.Listing(), columns)
	if len(fields) > column.MaxFields {
		return nil, fmt.Errorf("%s: %w", set.Listing().Root(), column.ErrTooMany)
	}
	all := slices.Sorted(maps.Keys(fields))
	if err := column.CheckChoice(columns, all); err != nil {
		return nil, err
	}
	schema := record.Schema{Fields: map[string]record.Type{}}
	for i, name := range all {
		f := fields[name]
		d.fields, d.joined, schema.Fields[name] = append(d.fields, name), append(d.joined, f), record.Type{}
		if !f.Nullable && !f.Untyped && !f.reshaped && f.files == len(d.groups) {
			schema.Fields[name] = f.declared()
		}
		if d.labels[name].differs() {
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
	if slices.ContainsFunc(d.joined, (*joined).mayLink) {
		if err := d.links.confine(set.Listing(), env); err != nil {
			return nil, err
		}
	}
	d.Blocks = shards.NewBlocks(set, schema, d.load)
	d.footers = lru.New(lru.Limits{Bytes: 16 << 20, Entries: 20}, env.Memory, func(ctx context.Context, i int) (f *footer, err error) {
		err = set.Use(ctx, i, func(data storage.File, _ io.ReaderAt) error {
			f, err = readFooter(ctx, data)
			return err
		})
		return f, err
	})
	return d, nil
}

// joinFiles joins the files' columns and their classes by name.
func (d *dataset) joinFiles(set *shards.Set, columns []string) (map[string]*joined, error) {
	fields := map[string]*joined{}
	d.links.pathFields = map[int][]string{}
	err := shards.EachMeta(set, func(i int, file layout) error {
		d.groups = append(d.groups, file.Groups)
		d.labels.add(i, file.Classes)
		d.links.add(i, file.Leaves)
		return join(fields, file.Leaves, i, set.Listing(), columns)
	})
	if err != nil {
		return nil, err
	}
	return fields, d.labels.join(set, columns)
}

// addPartitions adds the columns in folder names. One that the files hold too is read from the files.
func (d *dataset) addPartitions(fields map[string]*joined, listing *storage.Listing, columns []string) {
	d.partitions = readPartitions(listing)
	for name, p := range d.partitions {
		if fields[name] != nil || !column.Chosen(columns, name) {
			delete(d.partitions, name)
			continue
		}
		fields[name] = &joined{leaf: leaf{Name: name, Type: p.columnType()}, files: len(p.cells)}
	}
}

func (d *dataset) Info() op.DatasetInfo {
	info := d.Blocks.Info()
	if field := d.labels.main(); field != "" {
		info.Classes, info.LabelField = d.labels[field].names, field
	}
	return info
}

func (d *dataset) Close() error {
	defer d.footers.Close()
	return d.Blocks.Close()
}
