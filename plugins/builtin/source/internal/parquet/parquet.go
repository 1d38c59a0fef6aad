// Package parquet is the source of Parquet tables.
package parquet

import (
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
			Name: spec.Name, Extensions: []string{"parquet", "parq", "pq"}, Scan: scan,
			Unpacked: func(string, []byte) bool { return true },
		}
		return shards.Open(ctx, format, p, env, func(set *shards.Set) (op.Dataset, error) { return open(set, p.Strings("columns"), env) })
	}}
}

type dataset struct {
	*shards.Blocks[block]
	fields  []string      // sorted
	types   []column.Type // of the fields, over all files
	groups  [][]group     // by file
	classes []string
	footers *lru.Cache[int, *footer]

	partitions map[string]*partition

	// decoding bounds the memory of the blocks being loaded to decodingBytes, unless one needs more.
	decoding      *semaphore.Weighted
	decodingBytes int64
	whole         sync.Mutex // held while a large page is in memory
	tooLarge      sync.Once
}

// joined is a field over all files.
type joined struct {
	leaf
	file  int // the first to give it a type
	files int
}

func open(set *shards.Set, columns []string, env op.Env) (op.Dataset, error) {
	d := &dataset{decodingBytes: min(set.Budget().Ration()/2+1, mostDecoding)}
	d.decoding = semaphore.NewWeighted(d.decodingBytes)
	fields := map[string]*joined{}
	err := shards.EachMeta(set, func(i int, file layout) error {
		if d.groups = append(d.groups, file.Groups); i == 0 {
			d.classes = file.Classes
		}
		return join(fields, file.Leaves, i, set.Listing(), columns)
	})
	if err != nil {
		return nil, err
	}
	if err := d.addPartitions(fields, set.Listing(), columns); err != nil {
		return nil, err
	}
	if len(fields) > column.MaxFields {
		return nil, fmt.Errorf("%s: %w", set.Listing().Root(), column.ErrTooMany)
	}
	all := slices.Sorted(maps.Keys(fields))
	if err := column.CheckChoice(columns, all); err != nil {
		return nil, err
	}
	schema := record.Schema{Fields: map[string]record.Type{}}
	for _, name := range all {
		d.fields, schema.Fields[name] = append(d.fields, name), record.Type{}
		d.types = append(d.types, fields[name].Type)
		if f := fields[name]; !f.Nullable && !f.Untyped && f.files == len(d.groups) {
			schema.Fields[name] = f.Declared()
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

func join(fields map[string]*joined, leaves []leaf, file int, listing *storage.Listing, columns []string) error {
	for _, l := range leaves {
		if !column.Chosen(columns, l.Name) {
			continue
		}
		f := fields[l.Name]
		switch {
		case f == nil:
			f = &joined{leaf: l, file: file}
			fields[l.Name] = f
		case f.Untyped:
			f.Type, f.Untyped, f.Nullable, f.file = l.Type, l.Untyped, true, file
		case !l.Untyped && l.Type != f.Type:
			both, ok := wider(f.Type, l.Type)
			if !ok {
				return fmt.Errorf("column %q is %s here, but %s in %s; make them agree, or leave it out of `columns`",
					l.Name, l.Declared(), f.Declared(), listing.Key(f.file))
			}
			if f.Type = both; both == l.Type {
				f.file = file
			}
		}
		f.Nullable = f.Nullable || l.Nullable || l.Untyped
		f.files++
	}
	return nil
}

// addPartitions adds the columns in folder names. One that the files hold too is read from the files.
func (d *dataset) addPartitions(fields map[string]*joined, listing *storage.Listing, columns []string) (err error) {
	d.partitions, err = readPartitions(listing)
	for name, p := range d.partitions {
		if fields[name] != nil || !column.Chosen(columns, name) {
			delete(d.partitions, name)
			continue
		}
		fields[name] = &joined{leaf: leaf{Name: name, Type: p.columnType()}, files: len(p.cells)}
	}
	return err
}

func (d *dataset) Info() op.DatasetInfo {
	info := d.Blocks.Info()
	info.Classes = d.classes
	return info
}

func (d *dataset) Read(ctx context.Context, c *op.Chunk, want func(string) bool) error {
	wanted := make([]byte, len(d.fields))
	for i, name := range d.fields {
		if want(name) {
			wanted[i] = 1
		}
	}
	var cells []column.Cell
	return d.Each(ctx, c, string(wanted), func(it *op.Item, b block, id shards.BlockID, row int64) (err error) {
		for i, v := range b {
			if v != nil {
				t := v.Type
				if cells, err = v.appendRow(cells[:0], row-id.First); err == nil && !v.Untyped && t != d.types[i] {
					t, err = d.types[i], widen(cells, t.DType, d.types[i].DType)
				}
				if err != nil {
					return fmt.Errorf("%s row %d, column %q: %w", d.Listing().Key(id.File), row, v.Name, err)
				}
				it.Set(v.Name, t.Build(c, cells))
			} else if wanted[i] != 0 {
				it.Set(d.fields[i], d.partitions[d.fields[i]].value(c, id.File))
			}
		}
		return nil
	})
}

func (d *dataset) Close() error {
	defer d.footers.Close()
	return d.Blocks.Close()
}
