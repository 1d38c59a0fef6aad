// Package shards turns files that each hold many records into a Dataset. A Format finds the records
// and decodes them. This package lists, indexes, decompresses and reads, with an index or as a stream.
package shards

import (
	"context"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// Format is a kind of file, with its options set.
type Format struct {
	// Name names the source, and Options are the parameters that shape Scan's results. Both are part
	// of every checkpoint.
	Name    string
	Options []any
	// Stated describes parameters that settle what Scan would otherwise detect. It tells indexes and cached
	// samples apart, but not checkpoints, which compare the records.
	Stated string
	// Revision must rise when Scan changes what it stores. Indexes are then built again.
	Revision int
	// Outdated, if set, has only some indexes of this Revision built again. It gets what Scan returned.
	Outdated func(meta []byte) bool
	// Extensions choose the files of a folder, and may be followed by a compressor's.
	Extensions []string
	// Looks, if set, knows a file of this format by its first bytes, so that one with no extension is not lost.
	Looks func(head []byte) bool
	// Columnar means that files compress their own pages, and that folders are tables as pyarrow reads them.
	Columnar bool
	// Saved means that folders may be those of Hugging Face's save_to_disk.
	Saved bool
	// Manifest, if set, is the name of files that say which others to read. They are listed too, as is a file
	// beside its own unpacked copy, and Arrange must settle both.
	Manifest string
	// Arrange, if set, chooses among the listed files and orders them.
	Arrange func(context.Context, *storage.Listing) (*storage.Listing, error)
	// Encoding is the value of EncodingParam for a text format, whose Scan then sees UTF-8.
	Encoding string
	// Unpacked, if set, says that a file is not compressed, whatever its first bytes look like.
	Unpacked func(name string, head []byte) bool
	// Keyed means that records hold their own keys.
	Keyed bool
	// BySample keeps `shuffle_by: auto` from moving blocks of uncompressed data, however small its records.
	BySample bool
	// SegmentRecords, if set, is the most records in a streamed segment.
	SegmentRecords int
	// Scan adds a file's records to its index, for as long as More is true. What it returns goes there too, as JSON.
	Scan func(*Scan) (meta any, err error)
	// Review, if set, sees the scanned files and may refuse them.
	Review func(*Set) error
}

// Scan is one pass over a file.
type Scan struct {
	Ctx  context.Context
	Name string
	// In is the file's content, decompressed. File is the file as it is stored.
	In     *stream.Reader
	File   storage.File
	Remote bool
	*index.Writer
	// Restart forgets the records, and gives In the content again from its start.
	Restart func() error
	// Reopen gives the content from its start too, but leaves In and the records alone. It is nil if Head is set.
	Reopen func() (*stream.Reader, error)
	// Head means that the file is streamed, so that only its start is scanned and no index is kept.
	Head bool
	// HoldsContent is set by a scan that puts some of the file's content in the index, to be read from there.
	HoldsContent bool

	portable bool
}

// More reports whether further records are wanted.
func (s *Scan) More() bool { return !s.Head || s.Count == 0 || s.In.Offset() < headBytes }

// AddRecord is Add for a record whose bytes are at hand, or whose key is, if the format is Keyed.
func (s *Scan) AddRecord(e index.Entry, data []byte) {
	if s.portable {
		e.Sum = index.SumOf(data)
	}
	s.Add(e)
}

// Params lists a format's own parameters among those that Open reads.
func Params(own ...op.Param) []op.Param {
	return slices.Concat([]op.Param{find.PathParam()}, own, []op.Param{
		{
			Name: "shuffle_by", Type: op.String, Default: "auto", Choices: []string{"auto", "sample", "block"},
			Doc: "What a shuffle moves. auto moves blocks where there is over 32 MiB of data that is compressed, columnar or in small records.",
		},
		IndexDirParam(), ExpansionParam(),
	})
}

// StreamParam describes reading with no index.
func StreamParam() op.Param {
	return op.Param{
		Name: "stream", Type: op.Bool, Default: false,
		Doc: "Read files from front to back with no index, which starts at once but gives the source no length.",
	}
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
