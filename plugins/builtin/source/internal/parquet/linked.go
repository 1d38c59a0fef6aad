package parquet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/objectstore"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// links finds the images and audio that a table names by a path, and does not hold.
type links struct {
	scopes []*find.Scope // by file
	// pathFields lists, by file, the paths beside bytes that are known to have nulls.
	pathFields map[int][]string
}

// mayLink reports whether some of a field's bytes may have to be read from their paths.
func (f *joined) mayLink() bool {
	return f.PathField != "" && f.Nullable && f.Kind == record.Bytes
}

func (l *links) add(file int, leaves []leaf) {
	for _, leaf := range leaves {
		if leaf.PathField != "" && (leaf.HasNulls || leaf.AllNull) {
			l.pathFields[file] = append(l.pathFields[file], leaf.PathField)
		}
	}
}

// confine makes paths start at the folder of their table's file, and keeps them within the data.
func (l *links) confine(listing *storage.Listing, env op.Env) error {
	const advice = "if you trust the table, list the path and not its bytes in `columns`, and read it with `read_file` and its `allow`"
	own, err := storage.Resolve(env.Dir, "")
	if err != nil {
		return err
	}
	objects, byFolder := objectstore.New(env), map[string]*find.Scope{}
	for file := range listing.Len() {
		location := listing.Location(file)
		folder := location[:max(1, strings.LastIndexByte(location, '/'))]
		if byFolder[folder] == nil {
			byFolder[folder] = find.NewScope(objects, folder, []string{listing.Root(), own}, advice)
		}
		l.scopes = append(l.scopes, byFolder[folder])
	}
	return nil
}

// hasGap reports whether some bytes of a value are null.
func hasGap(v record.Value) bool {
	return v.Kind == record.Null || slices.ContainsFunc(v.Items, hasGap)
}

// fill reads the file at each path whose bytes are null. Both values lie inside the same lists.
func (l *links) fill(ctx context.Context, c *op.Chunk, file int, content *record.Value, paths record.Value) error {
	for i := range min(len(content.Items), len(paths.Items)) {
		if err := l.fill(ctx, c, file, &content.Items[i], paths.Items[i]); err != nil {
			return err
		}
	}
	if content.Kind != record.Null || paths.Kind != record.String || len(paths.Data) == 0 {
		return nil
	}
	data, err := l.scopes[file].Read(ctx, c, string(paths.Data))
	if err != nil {
		return fmt.Errorf("it has a path and no bytes: %w", err)
	}
	*content = record.NewBytes(data)
	return nil
}

// describe appends the size and times of the files that paths name.
func (l *links) describe(ctx context.Context, version string, file int, paths record.Value) (_ string, err error) {
	for i, item := range paths.Items {
		if paths.Kind == record.Struct && i%2 == 0 { // a member's name
			continue
		}
		if version, err = l.describe(ctx, version, file, item); err != nil {
			return "", err
		}
	}
	if paths.Kind != record.String {
		return version, nil
	}
	store, name, err := l.scopes[file].Find(ctx, string(paths.Data))
	if stream.IsFault(err) {
		return "", err
	} else if err != nil {
		return version, nil //nolint:nilerr // The row has its bytes, or else reading it fails.
	}
	info, err := store.Stat(ctx, name)
	return fmt.Sprint(version, " ", info), err
}

// Version covers the files that a row names, so that a cache notices when one is replaced.
func (d *byIndex) Version(ctx context.Context, index int64) (string, error) {
	version, err := d.Set.Version(ctx, index)
	file, _ := d.Locate(index)
	fields := d.links.pathFields[file]
	if err != nil || len(fields) == 0 || d.links.scopes == nil {
		return version, err
	}
	c := &op.Chunk{Items: []op.Item{{Index: index}}}
	if err := d.Read(ctx, c, func(name string) bool { return slices.Contains(fields, name) }); err != nil {
		return "", err
	}
	row := &c.Items[0]
	err = row.Err
	for i := 0; i < len(row.Fields) && err == nil; i++ {
		version, err = d.links.describe(ctx, version, file, row.Fields[i].Value)
	}
	return version, err
}
