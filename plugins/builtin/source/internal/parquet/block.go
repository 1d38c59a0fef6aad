package parquet

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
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
	stored     []byte
}

type span struct{ start, end int64 }

// locate finds a group's rows from first on.
func (g group) locate(chunk *format.ColumnMetaData, column int, first, rows int64) piece {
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
	p := piece{column: column, pages: span{pages[from].Offset, end}, skip: first - pages[from].Row}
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

func (f *footer) decode(group int, p *piece, rows int64) (*values, error) {
	v := &values{leaf: &f.leaves[p.column], bits: make([]uint64, 0, rows), defines: make([]uint8, 0, rows)}
	var content, count int64
	err := eachHeader(stream.FromBytes(p.stored), int64(len(p.stored)), func(_ int64, h *format.PageHeader) error {
		content += int64(h.UncompressedPageSize)
		count += int64(max(h.DataPageHeader.V.NumValues, h.DataPageHeaderV2.V.NumValues))
		return nil
	})
	if err != nil {
		return nil, err
	}
	if v.Kind != record.Tensor && v.Depth == 0 && count >= rows {
		v.data = buffer(min(max(content, 0)*rows/count, 2*largestBlock))
	}
	chunk, stored := f.chunk(group, p.column)
	start, _ := chunkRange(&stored.MetaData)
	pages := chunk.PagesFrom(shifted{bytes.NewReader(p.stored), start})
	defer pages.Close()
	return v, v.read(pages, p.skip, rows)
}

// load reads the fields whose bytes in the id's Part are not 0.
func (d *dataset) load(ctx context.Context, id shards.BlockID) (b block, err error) {
	groups := d.groups[id.File]
	number := sort.Search(len(groups), func(i int) bool { return groups[i].First > id.First }) - 1
	err = d.footers.Use(ctx, id.File, func(f *footer) error {
		pieces, size := make([]*piece, len(d.fields)), int64(0)
		for column, l := range f.leaves {
			if i, ok := slices.BinarySearch(d.fields, l.Name); ok && id.Part[i] != 0 {
				_, stored := f.chunk(number, column)
				pieces[i] = new(groups[number].locate(&stored.MetaData, column, id.First-groups[number].First, id.Rows))
				size += pieces[i].size()
			}
		}
		if err := d.decoding.Acquire(ctx, min(size, decodingBytes)); err != nil {
			return err
		}
		defer d.decoding.Release(min(size, decodingBytes))
		stored := buffer(size)
		defer recycle(stored)
		if err := d.fetch(ctx, id.File, pieces, stored[:size]); err != nil {
			return err
		}
		b = make(block, len(pieces))
		for i, p := range pieces {
			if p == nil {
				continue
			}
			if b[i], err = f.decode(number, p, id.Rows); err != nil {
				return fmt.Errorf("column %q: %w", d.fields[i], err)
			}
		}
		return nil
	})
	return b, err
}

func (d *dataset) fetch(ctx context.Context, file int, pieces []*piece, room []byte) error {
	const readsAtOnce = 8
	return d.Use(ctx, file, func(data storage.File, _ io.ReaderAt) error {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(readsAtOnce)
		for _, p := range pieces {
			if p != nil {
				p.stored, room = room[:p.size()], room[p.size():]
				group.Go(func() error { return p.fetch(ctx, data) })
			}
		}
		return group.Wait()
	})
}
