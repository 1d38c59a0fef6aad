package parquet

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sort"
	"sync"

	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"

	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// requestsAtOnce bounds those that one segment makes to an object store.
const requestsAtOnce = 8

// piece is the stored pages that hold some rows of one column. An index stores it with encoding/binary.
type piece struct {
	// Dictionary starts the chunk. It is empty if Pages start with it, or are not expected to need it.
	Dictionary, Pages span
	// Skip counts the rows that start in the pages before the wanted ones.
	Skip int64
	// Decoded is an estimate of the pages' size once decompressed.
	Decoded int64
	// ValueBytes is what a value of the chunk takes on average, decompressed.
	ValueBytes int64
	Codec      format.CompressionCodec
	// Large means that it has a largePage, and so is not to be fetched whole.
	Large bool
}

type span struct{ Start, End int64 }

func (s span) size() int64 { return s.End - s.Start }

func (s span) has(offset int64) bool { return offset >= s.Start && offset < s.End }

// locate finds a chunk's rows from first on. With no pages listed, that is all of it.
func locate(chunk *format.ColumnMetaData, pages []page, first, rows int64) piece {
	whole := chunkRange(chunk)
	p := piece{Dictionary: span{whole.Start, whole.Start}, Pages: whole, Codec: chunk.Codec}
	if pages != nil {
		from := sort.Search(len(pages), func(i int) bool { return pages[i].row > first }) - 1
		to := sort.Search(len(pages), func(i int) bool { return pages[i].row > first+rows || pages[i].row == first+rows && !pages[i].partial })
		if p.Pages.Start, p.Skip = pages[from].offset, first-pages[from].row; to < len(pages) {
			p.Pages.End = pages[to].offset
		}
		if slices.ContainsFunc(pages[from:to], func(p page) bool { return !p.plain }) {
			p.Dictionary = span{whole.Start, pages[0].offset}
		}
	}
	p.ValueBytes = decodedSize(chunk, whole.size()) / max(chunk.NumValues, 1)
	p.Decoded = decodedSize(chunk, p.Dictionary.size()+p.Pages.size())
	return p
}

// decodedSize estimates what some of a chunk's stored bytes decompress to.
func decodedSize(chunk *format.ColumnMetaData, stored int64) int64 {
	const most = 1 << 40
	expansion := float64(chunk.TotalUncompressedSize) / float64(max(chunk.TotalCompressedSize, 1))
	return int64(min(float64(stored)*max(expansion, 1), most))
}

// dataFile gives chunkReaders their bytes.
type dataFile struct {
	ctx     context.Context
	data    storage.File
	remote  bool
	fetched []fetched

	large  map[int64]*largePage // by offset
	copies io.ReaderAt
	// addCopy, if set, appends to the copies. Large pages are then indexed as they are met.
	addCopy  func([]byte) (offset int64, err error)
	indexing sync.Mutex
}

type fetched struct {
	span
	data []byte
}

// inMemory returns a reader of a span that has been fetched, or else nil.
func (f *dataFile) inMemory(s span) *stream.Reader {
	at := sort.Search(len(f.fetched), func(i int) bool { return f.fetched[i].End >= s.End })
	if at == len(f.fetched) || f.fetched[at].Start > s.Start {
		return nil
	}
	have := &f.fetched[at]
	return stream.FromBytesAt(have.data[s.Start-have.Start:s.End-have.Start], s.Start)
}

// readSpan reads a span at once. The caller gives back the buffer.
func (f *dataFile) readSpan(s span) (in *stream.Reader, buffer []byte, err error) {
	if in = f.inMemory(s); in != nil {
		return in, nil, nil
	}
	buffer = buffers.Extend(nil, int(s.size()))
	return stream.FromBytesAt(buffer, s.Start), buffer, find.Fault(f.data.ReadAt(f.ctx, buffer, s.Start))
}

// open reads a span bit by bit.
func (f *dataFile) open(s span) *stream.Reader {
	if in := f.inMemory(s); in != nil {
		return in
	}
	piece := 64 << 10
	if f.remote {
		piece = 512 << 10
	}
	return stream.FromRange(f.ctx, f.data, s.Start, s.End, piece)
}

// fetch reads spans into memory, neighbours in one request.
func (f *dataFile) fetch(spans []span) error {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.Start, b.Start) })
	for _, s := range spans {
		if last := len(f.fetched) - 1; last >= 0 && s.Start <= f.fetched[last].End {
			f.fetched[last].End = max(f.fetched[last].End, s.End)
		} else {
			f.fetched = append(f.fetched, fetched{span: s})
		}
	}
	return f.each(len(f.fetched), func(i int) error {
		to := &f.fetched[i]
		to.data = buffers.Extend(nil, int(to.size()))
		return find.Fault(f.data.ReadAt(f.ctx, to.data, to.Start))
	})
}

// each makes n calls that read, side by side if that hides a delay.
func (f *dataFile) each(n int, call func(i int) error) error {
	errs := make([]error, n)
	var group errgroup.Group
	group.SetLimit(requestsAtOnce)
	for i := range errs {
		if f.remote {
			group.Go(func() error { errs[i] = call(i); return nil })
		} else if errs[i] = call(i); errs[i] != nil {
			break
		}
	}
	return cmp.Or(group.Wait(), cmp.Or(errs...))
}

func (f *dataFile) release() {
	for _, part := range f.fetched {
		buffers.Put(part.data)
	}
	f.fetched = nil
}
