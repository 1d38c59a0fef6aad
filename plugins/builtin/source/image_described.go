package source

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/classes"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

// describedFiles is an image folder that has metadata. A sample is a row of that, with the images that it names.
type describedFiles struct {
	images *wholeFiles
	table  *metadata
	rows   []int64 // by sample
	// byFolder is set if the top folders give the labels. Otherwise a column may, through labeller.
	byFolder *labelledFiles
	labeller classes.Labeller
	// renamed has the fields of the columns whose own names an image has taken.
	renamed map[string]string
	info    op.DatasetInfo
}

func newDescribedFiles(images *wholeFiles, folders *topFolders, table *metadata) (*describedFiles, error) {
	// One file above the splits says that they belong together.
	atRoot := slices.ContainsFunc(table.locations, func(l string) bool { return l == images.listing.Root()+"/"+path.Base(l) })
	splits := folders.splits()
	if len(splits) > 1 && !atRoot && len(classes.Onto(splits, folders.given).Missing()) > 0 {
		return nil, folders.errSplits(splits)
	}
	if err := table.checkAllNamed(images.listing); err != nil {
		return nil, err
	}
	d := &describedFiles{images: images, table: table, renamed: map[string]string{}}
	own := table.columns[0]
	for row := range own.files {
		if !slices.ContainsFunc(table.columns, func(c *imageColumn) bool { return c.files[row] == leftOutImage }) {
			d.rows = append(d.rows, int64(row))
		}
	}
	_, hasLabels := table.Info().Schema.Fields[labelField]
	inClasses := len(folders.filled) > 1 && folders.loose == 0 && splits == nil && len(table.columns) == 1
	var err error
	if !hasLabels && (inClasses || folders.given != nil) {
		if d.byFolder, err = newLabelledFiles(images, folders, nil); err != nil {
			return nil, err
		}
		slices.SortStableFunc(d.rows, func(a, b int64) int { return cmp.Compare(own.files[a], own.files[b]) })
	} else if folders.given != nil {
		if d.labeller, err = classes.NewLabeller(table.Info(), folders.given); err != nil {
			return nil, err
		}
	}
	d.describe(folders.given)
	return d, nil
}

func (d *describedFiles) describe(given []string) {
	table := d.table.Info()
	d.info = op.DatasetInfo{Len: int64(len(d.rows)), Classes: given, Fingerprint: d.images.info.Fingerprint}
	schema := d.labeller.Schema(table.Schema)
	for _, c := range d.table.columns {
		if t, taken := table.Schema.Fields[c.field]; taken {
			d.renamed[c.field] = c.field + "_"
			schema = schema.With(c.field+"_", t)
		}
		t := record.Type{Kind: record.Bytes}
		if c != d.table.columns[0] && slices.Contains(c.files, noImage) {
			t = record.Type{}
		}
		schema = schema.Without(c.name).With(c.field, t)
	}
	if d.byFolder != nil {
		labelled := d.byFolder.info
		schema = schema.With(labelField, labelled.Schema.Fields[labelField])
		d.info.Classes, d.info.Fingerprint = labelled.Classes, labelled.Fingerprint
		// A filter at indexing would end the run at a row whose image is missing, which on_error can skip otherwise.
		if !slices.ContainsFunc(d.rows, func(row int64) bool { return d.table.columns[0].files[row] < 0 }) {
			d.info.Metadata = labelled.Metadata
		}
	} else if given == nil {
		d.info.Classes = table.Classes
	}
	d.info.Schema = schema

	// Where the rows only add to the samples of class folders, a checkpoint fits with or without them.
	inStep := d.byFolder != nil && len(d.rows) == d.images.listing.Len()
	if !inStep {
		var rows []byte
		for _, row := range d.rows {
			rows = binary.AppendVarint(rows, row)
		}
		d.info.Fingerprint = find.Digest(append([]string{d.info.Fingerprint, table.Fingerprint, string(rows)}, d.info.Classes...)...)
	}
}

func (d *describedFiles) Info() op.DatasetInfo { return d.info }

func (d *describedFiles) ClassFolder() (classes.Folder, bool) {
	if d.byFolder == nil {
		return classes.Folder{}, false
	}
	return d.byFolder.ClassFolder()
}

func (d *describedFiles) Read(ctx context.Context, c *op.Chunk, want func(string) bool) error {
	var live []*op.Item
	var indexes []int64
	for it := range c.Live() {
		live, indexes = append(live, it), append(indexes, it.Index)
		it.Index = d.rows[it.Index]
	}
	err := d.readColumns(ctx, c, want)
	for i, it := range live {
		row := int(it.Index)
		it.Index, it.Key = indexes[i], d.key(row)
		if err != nil || !it.Live() {
			continue
		}
		if err := d.addImages(ctx, c, it, row, want); err != nil {
			it.Fail(op.SourceStep, err)
		}
	}
	return cmp.Or(err, ctx.Err())
}

func (d *describedFiles) readColumns(ctx context.Context, c *op.Chunk, want func(string) bool) error {
	wanted := func(column string) bool {
		return !d.table.namesImages(column) && want(cmp.Or(d.renamed[column], column))
	}
	if !slices.ContainsFunc(d.table.Info().Schema.Names(), wanted) {
		return nil
	}
	if err := d.table.rows.Read(ctx, c, wanted); err != nil {
		return err
	}
	d.labeller.Apply(c)
	for it := range c.Live() {
		it.Fields = slices.DeleteFunc(it.Fields, func(f record.Field) bool { return d.table.namesImages(f.Name) })
		for i, f := range it.Fields {
			it.Fields[i].Name = cmp.Or(d.renamed[f.Name], f.Name)
		}
	}
	return nil
}

func (d *describedFiles) key(row int) string {
	own := d.table.columns[0]
	if file := own.files[row]; file >= 0 {
		return d.images.listing.Key(int(file))
	}
	return cmp.Or(own.missing[row], fmt.Sprint(path.Base(d.table.locations[0]), ":", row))
}

func (d *describedFiles) addImages(ctx context.Context, c *op.Chunk, it *op.Item, row int, want func(string) bool) error {
	listing := d.images.listing
	for i, column := range d.table.columns {
		switch file := column.files[row]; {
		case file == missingImage:
			return fmt.Errorf("the metadata names %s, which is not among the %ss in %s; restore it, remove the row, or pass over it with `exclude`",
				column.missing[row], d.images.field, listing.Root())
		case file == noImage && i == 0:
			return fmt.Errorf("the row has no %s; fill it in, or remove the row", column.name)
		case !want(column.field):
		case file == noImage:
			it.Set(column.field, record.Value{})
		default:
			if err := find.ReadField(ctx, c, it, column.field, listing.Store(), listing.Location(int(file))); err != nil {
				return err
			}
		}
	}
	if d.byFolder != nil && want(labelField) {
		d.byFolder.setLabel(c, it, int64(d.table.columns[0].files[row]))
	}
	return nil
}

// Version covers the row and its images. The Fingerprint covers the classes.
func (d *describedFiles) Version(ctx context.Context, index int64) (string, error) {
	table, ok := d.table.Dataset.(op.Versioned)
	if !ok {
		return "", errors.ErrUnsupported
	}
	row := d.rows[index]
	version, err := table.Version(ctx, row)
	parts := []string{d.info.Fingerprint, version}
	for _, c := range d.table.columns {
		if file := c.files[row]; file >= 0 && err == nil {
			version, err = d.images.Version(ctx, int64(file))
			parts = append(parts, version)
		}
	}
	return find.Digest(parts...), err
}

func (d *describedFiles) Close() error { return d.table.Close() }
