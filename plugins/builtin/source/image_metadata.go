package source

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/csv"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/jsonl"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/lookup"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/parquet"
)

const fileColumn = "file_name"

// metadataSources read the metadata files, by extension.
var metadataSources = map[string]func() op.Source{"csv": csv.Source, "jsonl": jsonl.Source, "parquet": parquet.Source}

func isMetadata(name string) bool {
	const stem = "metadata."
	return len(name) > len(stem) && strings.EqualFold(name[:len(stem)], stem) && metadataSources[strings.ToLower(name[len(stem):])] != nil
}

// What an imageColumn holds in place of a file's index.
const (
	noImage      = -1 // the cell is empty
	missingImage = -2
	leftOutImage = -3 // by `exclude` or `extensions`
)

// imageColumn is file_name, or one such as mask_file_name, whose images go to the field mask.
type imageColumn struct {
	name, field string
	files       []int32 // by row: an index into the listing
	// missing has the paths that are missingImage, by row.
	missing map[int]string
}

// metadata is the rows of an image folder's metadata files, joined to its images.
type metadata struct {
	op.Dataset
	rows      *lookup.Table
	locations []string
	field     string // of the samples' own files: image or video
	// folder is the deepest that holds all the files, relative to the listing's root. Their keys start there.
	folder string
	// columns has the samples' own images first.
	columns []*imageColumn
}

// openMetadata returns nil if no file has a column that names images.
func openMetadata(ctx context.Context, listing *storage.Listing, field string, locations, extensions []string, env op.Env) (*metadata, error) {
	if len(locations) == 0 {
		return nil, nil
	}
	format := find.Extension(locations[0])
	if i := slices.IndexFunc(locations, func(l string) bool { return find.Extension(l) != format }); i >= 0 {
		return nil, fmt.Errorf("%s and %s are in different formats; pass over one with `exclude`", locations[0], locations[i])
	}
	source := metadataSources[format]()
	params, err := op.NewParams(source.Spec.Params, map[string]any{"path": locations})
	if err != nil {
		return nil, err
	}
	m := &metadata{locations: locations, field: field, folder: commonFolder(listing, locations)}
	if m.Dataset, err = source.Open(ctx, params, env); err != nil {
		return nil, m.explain(err)
	}
	m.rows = lookup.New(m.Dataset, env.Memory)
	if err := m.join(ctx, listing, extensions); err != nil || len(m.columns) == 0 {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (m *metadata) Close() error {
	m.rows.Close()
	return m.Dataset.Close()
}

func (m *metadata) explain(err error) error {
	if op.IsTransient(err) || op.IsFatal(err) {
		return err
	}
	return fmt.Errorf("%w\n%s_folder reads its metadata with no options: correct the file, or pass over it with `exclude`", err, m.field)
}

func commonFolder(listing *storage.Listing, locations []string) string {
	root := strings.TrimSuffix(listing.Root(), "/") + "/"
	folder := path.Dir(strings.TrimPrefix(locations[0], root))
	for _, location := range locations {
		for folder != "." && !strings.HasPrefix(location, root+folder+"/") {
			folder = path.Dir(folder)
		}
	}
	return folder
}

// join finds the columns that name images, and the image of each of their cells.
func (m *metadata) join(ctx context.Context, listing *storage.Listing, extensions []string) error {
	for _, name := range m.Info().Schema.Names() {
		c := &imageColumn{name: name, missing: map[int]string{}}
		if strings.EqualFold(name, fileColumn) {
			c.field, m.columns = m.field, slices.Insert(m.columns, 0, c)
		} else if field, ok := strings.CutSuffix(name, "_"+fileColumn); ok && field != "" {
			c.field, m.columns = find.FieldName(field), append(m.columns, c)
		}
	}
	if len(m.columns) == 0 {
		return nil
	}
	indexes := make(map[string]int32, listing.Len())
	for i := range listing.Len() {
		indexes[listing.Key(i)] = int32(i)
	}
	locate := func(key string) int32 {
		for _, spelling := range find.Spellings(key) {
			if i, ok := indexes[spelling]; ok {
				return i
			}
		}
		if listing.Excludes(key) || len(extensions) > 0 && !find.HasExtension(key, extensions) {
			return leftOutImage
		}
		return missingImage
	}
	err := m.eachRow(ctx, func(it *op.Item) {
		for _, c := range m.columns {
			file := int32(noImage)
			if key := m.keyOf(listing, it, c.name); key != "" {
				if file = locate(key); file == missingImage {
					c.missing[len(c.files)] = key
				}
			}
			c.files = append(c.files, file)
		}
	})
	// A column such as original_file_name may be plain text.
	m.columns = slices.DeleteFunc(m.columns, func(c *imageColumn) bool {
		isOwn := strings.EqualFold(c.name, fileColumn)
		return !slices.ContainsFunc(c.files, func(file int32) bool { return file >= 0 || isOwn && file != noImage })
	})
	return err
}

// keyOf returns the path in a cell, relative to the listing's root, or "" if it holds none.
func (m *metadata) keyOf(listing *storage.Listing, it *op.Item, column string) string {
	v := it.Get(column)
	if v == nil || v.Kind != record.String || len(v.Data) == 0 {
		return ""
	}
	name := strings.ReplaceAll(string(v.Data), `\`, "/")
	if path.IsAbs(name) || storage.IsURL(name) {
		return strings.TrimPrefix(name, listing.Root()+"/")
	}
	// The row's key is its file's, with the row's number after the name.
	return path.Join(m.folder, path.Dir(it.Key), name)
}

// eachRow shows f the columns that may name images. A row that cannot be read is an error, since it leaves
// unknown which image it describes.
func (m *metadata) eachRow(ctx context.Context, f func(*op.Item)) error {
	const rowsAtOnce = 1024
	for first, end := int64(0), m.Info().Len; first < end; first += rowsAtOnce {
		c := &op.Chunk{Items: make([]op.Item, min(rowsAtOnce, end-first))}
		for i := range c.Items {
			c.Items[i].Index = first + int64(i)
		}
		if err := m.rows.Read(ctx, c, m.namesImages); err != nil {
			return err
		}
		for i := range c.Items {
			if err := c.Items[i].Err; err != nil {
				return m.explain(err)
			}
			f(&c.Items[i])
		}
	}
	return nil
}

func (m *metadata) namesImages(column string) bool {
	return slices.ContainsFunc(m.columns, func(c *imageColumn) bool { return c.name == column })
}

// checkAllNamed refuses images that no row names.
func (m *metadata) checkAllNamed(listing *storage.Listing) error {
	named, count := make([]bool, listing.Len()), 0
	for _, c := range m.columns {
		for _, file := range c.files {
			if file >= 0 && !named[file] {
				named[file], count = true, count+1
			}
		}
	}
	first := slices.Index(named, false)
	if first < 0 {
		return nil
	}
	own, hint := m.columns[0], ""
	if row := slices.Index(own.files, missingImage); row >= 0 {
		hint = fmt.Sprintf(", while a row names %s, which is not there", own.missing[row])
	}
	return fmt.Errorf("%d %s(s) in %s have no row in %s, such as %s%s; the column %s must hold each %[2]s's path from the folder of that file. "+
		"Add the rows, or pass over the %[2]ss or the metadata with `exclude`",
		len(named)-count, m.field, listing.Root(), path.Base(m.locations[0]), listing.Key(first), hint, own.name)
}
