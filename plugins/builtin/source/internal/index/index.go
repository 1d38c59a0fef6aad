// Package index stores where the records of one data file are, so that a large file is scanned once
// and then read in any order with constant memory.
//
// An index file of version 1 is "CDRI" and the version as a u32; pages of entries mixed with blobs;
// the Index as JSON; and three u64s: the JSON's length, its XXH64, and Index.Content. An entry is a
// u64 start, a u32 length and an i32: the number of lines before it less the number of records. A portable
// index follows each page with a u32 checksum for each of its entries. Integers are little-endian.
package index

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"

	"github.com/cespare/xxhash/v2"
)

const (
	header      = "CDRI\x01\x00\x00\x00"
	trailerSize = 24
	entrySize   = 16
	sumSize     = 4
	pageEntries = 4096

	// BlockSize is the span of content whose records are read together. Shuffled orders rest on it.
	BlockSize = 2 << 20
)

// Layout says where the content is that entries point into.
type Layout string

// The layouts.
const (
	Direct  Layout = "direct"  // the data file as it is
	Gzipped Layout = "gzip"    // the data file, decoded from one of the Points
	Copied  Layout = "copy"    // zstd frames in the index, one a Point, for a file that cannot be entered midway
	Derived Layout = "derived" // the index file as it is
)

// Index is the part of an index that stays in memory.
type Index struct {
	Origin Origin `json:"origin"`
	Layout Layout `json:"layout"`
	Count  int64  `json:"count"`
	// Content is a hash of the entries, and of as much data as the scan looked at.
	Content uint64 `json:"content"`
	// Pages holds the offset of each page of entries. There are none if Stride is set.
	Pages  []int64 `json:"pages,omitzero"`
	Stride *Stride `json:"stride,omitzero"`
	// Summed means that the entries have checksums.
	Summed bool `json:"summed,omitzero"`
	// FileSum, if set, is a hash of the whole data file.
	FileSum uint64  `json:"file_sum,omitzero"`
	Points  []Point `json:"points,omitzero"`
	Blocks  []Block `json:"blocks,omitzero"`
	// Meta is the format's own.
	Meta json.RawMessage `json:"meta,omitzero"`
}

// Origin describes the data file that was scanned.
type Origin struct {
	Place   uint64 `json:"place"`   // a hash of its location
	Version uint64 `json:"version"` // a hash of its size and times
}

// Entry is one record.
type Entry struct {
	Start, Length int64
	Line          int64 // counted from 1, in a text file
	// Sum, if set, is from SumOf.
	Sum uint32
}

// SumOf returns a record's checksum, which is never 0.
func SumOf(data []byte) uint32 { return uint32(xxhash.Sum64(data)) | 1 }

// End is the offset after the record.
func (e Entry) End() int64 { return e.Start + e.Length }

// Stride describes records of one length at even steps.
type Stride struct {
	Start  int64 `json:"start"`
	Step   int64 `json:"step"`
	Length int64 `json:"length"`
}

// Blob is bytes in the index file.
type Blob struct {
	Offset int64 `json:"offset"`
	Length int64 `json:"length"`
}

// Point is a place where decoding can start. Its Blob is a zstd frame: of the deflate window if the
// layout is Gzipped, and of the content if it is Copied.
type Point struct {
	Plain  int64 `json:"plain"`
	Stored int64 `json:"stored,omitzero"`
	Bit    uint8 `json:"bit,omitzero"`
	Blob   Blob  `json:"blob"`
}

// Block is the records that start within one BlockSize of the content.
type Block struct {
	First int64 `json:"first"` // the row of its first record
	Start int64 `json:"start"`
	End   int64 `json:"end"`
}

var errUnusable = errors.New("the index is damaged, or of another version")

func readTrailer(r io.ReaderAt, size int64) (length int64, sum, content uint64, err error) {
	var trailer [trailerSize]byte
	if _, err := r.ReadAt(trailer[:], size-trailerSize); err != nil {
		return 0, 0, 0, err
	}
	le := binary.LittleEndian
	return int64(le.Uint64(trailer[:])), le.Uint64(trailer[8:]), le.Uint64(trailer[16:]), nil
}

func parse(r io.ReaderAt, size int64) (*Index, error) {
	head := make([]byte, len(header))
	_, headErr := r.ReadAt(head, 0)
	length, sum, _, err := readTrailer(r, size)
	if err != nil || headErr != nil || string(head) != header || length < 0 || length > size-trailerSize {
		return nil, errUnusable
	}
	text := make([]byte, length)
	var x Index
	if _, err := r.ReadAt(text, size-trailerSize-length); err != nil || xxhash.Sum64(text) != sum || json.Unmarshal(text, &x) != nil {
		return nil, errUnusable
	}
	return &x, nil
}

// Entries appends n entries from row first on. The index file is r.
func (x *Index) Entries(r io.ReaderAt, entries []Entry, first, n int64) ([]Entry, error) {
	if s := x.Stride; s != nil {
		for row := first; row < first+n; row++ {
			entries = append(entries, Entry{Start: s.Start + row*s.Step, Length: s.Length})
		}
		return entries, nil
	}
	buf := make([]byte, min(n, pageEntries)*entrySize)
	for row := first; row < first+n; {
		raw := buf[:min(first+n-row, pageEntries-row%pageEntries)*entrySize]
		if _, err := r.ReadAt(raw, x.Pages[row/pageEntries]+row%pageEntries*entrySize); err != nil {
			return nil, err
		}
		for le := binary.LittleEndian; len(raw) > 0; raw, row = raw[entrySize:], row+1 {
			e := Entry{Start: int64(le.Uint64(raw)), Length: int64(le.Uint32(raw[8:])), Line: row + 1 + int64(int32(le.Uint32(raw[12:])))}
			if e.Start < 0 || e.End() > x.Blocks[len(x.Blocks)-1].End {
				return nil, errUnusable
			}
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// ReadSums adds any checksums to the entries from row first on.
func (x *Index) ReadSums(r io.ReaderAt, entries []Entry, first int64) error {
	for row := first; len(entries) > 0 && x.Summed; {
		page, at := row/pageEntries, row%pageEntries
		inPage := min(pageEntries, x.Count-page*pageEntries)
		n := min(int64(len(entries)), inPage-at)
		sums, err := Blob{x.Pages[page] + inPage*entrySize + at*sumSize, n * sumSize}.Read(r)
		if err != nil {
			return err
		}
		for i := range n {
			entries[i].Sum = binary.LittleEndian.Uint32(sums[i*sumSize:])
		}
		entries, row = entries[n:], row+n
	}
	return nil
}

// Packed reports whether a record can be had only by decompressing those before it.
func (x *Index) Packed() bool { return x.Layout == Gzipped || x.Layout == Copied }

// Read returns the blob's bytes. The index file is r.
func (b Blob) Read(r io.ReaderAt) ([]byte, error) {
	data := make([]byte, b.Length)
	_, err := r.ReadAt(data, b.Offset)
	return data, err
}
