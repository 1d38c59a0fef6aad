package shards

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

var (
	// markers are the files that Spark, Hadoop and Dask leave beside a table's parts.
	markers = []string{"_SUCCESS", "_metadata", "_common_metadata"}
	// uncommitted are the folders in which such writers keep a job's output until it has succeeded.
	uncommitted = []string{"_temporary", "_staging"}
	// settings often lie beside data, and are data only to a source that reads JSON.
	settings = []string{"config.json", "state.json"}
)

// List finds the files that the parameters name, of which there must be some.
func (f Format) List(ctx context.Context, p op.Params, env op.Env) (*storage.Listing, error) {
	paths, tables, saved := p.Strings("path"), newManagedTables(), newSavedFolders()
	census := &find.Census{Kind: find.Kind{Extensions: f.Extensions, Packing: find.PackedWhole, Looks: f.Looks}, AdmitTwins: f.Manifest != ""}
	if f.Columnar {
		census.Packing = find.PackedInside
	}
	listing, err := find.Files(ctx, paths, p.Strings("exclude"), env, func(e storage.Entry) bool {
		if e.IsFolder {
			tables.noteFolder(e)
			return !f.isPrivate(e, paths)
		}
		if e.Name == f.Manifest {
			return true
		}
		if f.Saved {
			saved.note(e)
		}
		if f.isPrivate(e, paths) || f.isAside(e.Name, paths) || !census.Admit(e) {
			return false
		}
		tables.noteFile(e)
		return true
	})
	if err == nil && f.Columnar {
		err = tables.refuse(ctx, listing.Store())
	}
	if err = census.Verdict(ctx, listing, err); err != nil {
		return nil, err
	}
	if listing, err = saved.arrange(ctx, listing, env.Log); err != nil {
		return nil, err
	}
	if f.Arrange != nil {
		if listing, err = f.Arrange(ctx, listing); err != nil {
			return nil, err
		}
	}
	if listing.Len() == 0 {
		return nil, fmt.Errorf("found no files in %s with the extensions %s; to read others, name them or use a glob",
			listing.Root(), strings.Join(f.Extensions, ", "))
	}
	return listing, nil
}

// isPrivate reports whether a name's first underscore marks it as a writer's own. Among Parquet files any
// does, as for pyarrow, but for a partition's. Elsewhere data has such names too: _annotations.csv.
func (f Format) isPrivate(e storage.Entry, paths []string) bool {
	if e.Named || !strings.HasPrefix(e.Name, "_") || e.IsFolder && strings.Contains(e.Name, "=") {
		return false
	}
	asksFor := func(part string) bool {
		matches, _ := path.Match(part, e.Name) // A malformed pattern matches nothing.
		return matches && strings.HasPrefix(part, "_")
	}
	asked := slices.ContainsFunc(paths, func(p string) bool { return slices.ContainsFunc(strings.Split(p, "/"), asksFor) })
	return !asked && (f.Columnar || e.IsFolder && slices.Contains(uncommitted, e.Name))
}

// isAside reports whether a file is about the data, and no part of it.
func (f Format) isAside(name string, paths []string) bool {
	isSetting := slices.Contains(settings, strings.ToLower(name)) && !find.HasExtension(name, f.Extensions)
	return slices.Contains(markers, name) || (isSetting || find.IsDescription(name)) && !spellsOut(paths, name)
}

// Named reports whether the user wrote a file's name, and not just a folder or a glob that holds it.
func (s *Set) Named(file int) bool {
	return spellsOut(s.params.Strings("path"), path.Base(s.listing.Key(file)))
}

func spellsOut(paths []string, name string) bool {
	return slices.ContainsFunc(paths, func(p string) bool {
		last := path.Base(p)
		inBraces := strings.Contains(last, "}") && !strings.ContainsAny(last, "*?[") &&
			(strings.Contains(last, name) || path.Ext(name) != "" && strings.HasSuffix(last, path.Ext(name)))
		// A web server cannot list, so its files are always named.
		return last == name || inBraces || strings.HasPrefix(p, "http://") || strings.HasPrefix(p, "https://")
	})
}

// NoSamples is the error for files that are all empty.
func NoSamples(listing *storage.Listing) error {
	return fmt.Errorf("found no samples in %d file(s), of which the first is %s", listing.Len(), listing.Location(0))
}
