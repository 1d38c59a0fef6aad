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
	// descriptions are the files that say what a data set is, as Hugging Face and others name them.
	descriptions = []string{
		"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json", "config.json", "dataset-metadata.json",
		"readme", "readme.md", "readme.txt", "license", "license.md", "license.txt",
	}
)

// List finds the files that the parameters name, of which there must be some.
func (f Format) List(ctx context.Context, p op.Params, env op.Env) (*storage.Listing, error) {
	paths := p.Strings("path")
	listing, err := find.Files(ctx, paths, env, func(name string, matched bool) bool {
		if slices.Contains(markers, name) || slices.Contains(descriptions, strings.ToLower(name)) && !spellsOut(paths, name) {
			return false
		}
		return matched || find.HasExtension(UnpackedName(name), f.Extensions)
	})
	if err == nil && listing.Len() == 0 {
		err = fmt.Errorf("found no files in %s with the extensions %s; to read others, name them or use a glob",
			listing.Root(), strings.Join(f.Extensions, ", "))
	}
	return listing, err
}

// UnpackedName is a file's name less the extension of its compressor.
func UnpackedName(name string) string {
	if find.HasExtension(name, []string{"gz", "zst", "zstd"}) {
		return strings.TrimSuffix(name, path.Ext(name))
	}
	return name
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
