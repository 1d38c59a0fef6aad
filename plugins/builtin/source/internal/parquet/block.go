package parquet

import (
	"context"
	"io"
	"slices"
	"sort"

	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/spill"
)

// block is the same rows of each field, or nil where the field is not wanted or the file lacks it.
type block []*values

func (b block) Size() (n int64) {
	for _, v := range b {
		if v != nil {
			n += v.size()
		}
	}
	return n
}

func (b block) Slices() (all []spill.Slice) {
	for _, v := range b {
		if v != nil {
			all = append(all, spill.Of(&v.data, recycle), spill.Of(&v.bits, nil),
				spill.Of(&v.repeats, nil), spill.Of(&v.defines, nil), spill.Of(&v.starts, nil))
		}
	}
	return all
}

func (b block) Free() {
	for _, v := range b {
		if v != nil {
			recycle(v.data)
		}
	}
}

// piece is the stored pages that hold some rows of one column.
type piece struct {
	column     int
	dictionary span
	pages      span
	skip       int64 // rows that start in the pages before the wanted ones
	decoded    int64 // an estimate of the pages' size once decompressed
	stored     []byte
}

type span struct{ start, end int64 }

// locate finds a group's rows from first on.
func (g group) locate(chunk *format.ColumnMetaData, column int, first, rows int64) (p piece) {
	defer func() {
		const mostDecoded = 1 << 40
		expansion := float64(chunk.TotalUncompressedSize) / float64(max(chunk.TotalCompressedSize, 1))
		p.decoded = int64(min(float64(p.size())*max(expansion, 1), mostDecoded))
	}()
	start, end := chunkRange(chunk)
	if g.Pages == nil {
		return piece{column: column, pages: span{start, end}}
	}
	pages := g.Pages[column]
	from := sort.Search(len(pages), func(i int) bool { return pages[i].Row > first }) - 1
	to := sort.Search(len(pages), func(i int) bool { return pages[i].Row > first+rows || pages[i].Row == first+rows && !pages[i].Partial })
	if to < len(pages) {
		end = pages[to].Offset
	}
	p = piece{column: column, pages: span{pages[from].Offset, end}, skip: first - pages[from].Row}
	if slices.ContainsFunc(pages[from:to], func(p page) bool { return !p.Plain }) {
		p.dictionary = span{start, pages[0].Offset}
	}
	return p
}

func (p *piece) size() int64 {
	return p.dictionary.end - p.dictionary.start + p.pages.end - p.pages.start
}

func (p *piece) fetch(ctx context.Context, file storage.File) error {
	n := p.dictionary.end - p.dictionary.start
	if err := file.ReadAt(ctx, p.stored[:n], p.dictionary.start); err != nil {
		return find.Fault(err)
	}
	return find.Fault(file.ReadAt(ctx, p.stored[n:], p.pages.start))
}

// shifted shows parquet-go some pages as if they were all of their column chunk.
type shifted struct {
	io.ReaderAt
	start int64
}

func (s shifted) ReadAt(p []byte, offset int64) (int, error) {
	return s.ReaderAt.ReadAt(p, offset-s.start)
}
