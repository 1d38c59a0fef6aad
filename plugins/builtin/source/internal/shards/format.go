// Package shards turns files that each hold many records into a Dataset. A Format finds the records
// and decodes them. This package lists, indexes, decompresses, caches and reads.
package shards

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// Format is a kind of file, with its options set.
type Format struct {
	// Name names the source. With Options it must change whenever Scan's results would.
	Name    string
	Options []any
	// Extensions choose the files of a folder, and may be followed by a compressor's.
	Extensions []string
	// Encoding is the value of EncodingParam for a text format, whose Scan then sees UTF-8.
	Encoding string
	// Unpacked, if set, says that a file is not compressed, whatever its first bytes look like.
	Unpacked func(name string, head []byte) bool
	// Scan adds a file's records to its index. What it returns goes there too, as JSON.
	Scan func(*Scan) (meta any, err error)
}

// Scan is one pass over a file.
type Scan struct {
	Ctx  context.Context
	Name string
	// In is the file's content, decompressed. File is the file as it is stored.
	In   *stream.Reader
	File storage.File
	*index.Writer
}

// Params lists a format's own parameters among those that Open reads.
func Params(own ...op.Param) []op.Param {
	return slices.Concat([]op.Param{find.PathParam()}, own, []op.Param{
		{
			Name: "shuffle_by", Type: op.String, Default: "auto", Choices: []string{"auto", "sample", "block"},
			Doc: "What a shuffle moves. auto moves blocks where there is over 32 MiB of compressed, columnar or remote data.",
		},
		IndexDirParam(), ExpansionParam(),
	})
}

// IndexDirParam describes where portable indexes go.
func IndexDirParam() op.Param {
	return op.Param{
		Name: "index_dir", Type: op.Path,
		Doc: "A folder for indexes that stay valid when the data is copied or moved. Without it they go to the user's cache.",
	}
}

// ExpansionParam describes the limit on decompressed size.
func ExpansionParam() op.Param {
	return op.Param{
		Name: "max_expansion", Type: op.Int, Default: 200, Min: new(1.0),
		Doc: "Refuse a compressed file that expands to over 64 MiB plus this many times its size.",
	}
}

// EncodingParam describes the character set of a text format.
func EncodingParam() op.Param {
	return op.Param{
		Name: "encoding", Type: op.String, Default: "utf-8", Choices: []string{"utf-8", "utf-16-le", "utf-16-be", "cp1252", "latin-1"},
		Doc: "The character set of files that have no byte-order mark.",
	}
}

// List finds the files that the parameters name, of which there must be some.
func (f Format) List(ctx context.Context, p op.Params, env op.Env) (*storage.Listing, error) {
	listing, err := find.Files(ctx, p.Strings("path"), env, f.accepts)
	if err == nil && listing.Len() == 0 {
		err = fmt.Errorf("found no files in %s with the extensions %s; to read others, name them or use a glob",
			listing.Root(), strings.Join(f.Extensions, ", "))
	}
	return listing, err
}

// NoSamples is the error for files that are all empty.
func NoSamples(listing *storage.Listing) error {
	return fmt.Errorf("found no samples in %d file(s), of which the first is %s", listing.Len(), listing.Location(0))
}

// markers are the files that Spark, Hadoop and Dask leave beside a table's parts.
var markers = []string{"_SUCCESS", "_metadata", "_common_metadata"}

func (f Format) accepts(name string, named bool) bool {
	if slices.Contains(markers, name) {
		return false
	}
	for _, packed := range []string{"gz", "zst", "zstd"} {
		if find.HasExtension(name, []string{packed}) {
			name = name[:len(name)-len(packed)-1]
		}
	}
	return named || find.HasExtension(name, f.Extensions)
}
