package parquet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/dustin/go-humanize"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

const (
	// A piece that decodes to more than largePiece is read on its own, and as a stream if it can be.
	largePiece = 16 << 20
	// mostDecoding bounds the memory of the blocks that are being loaded, however large the budget.
	mostDecoding = 96 << 20
)

// loading is the reading of one block.
type loading struct {
	*dataset
	*footer
	id    shards.BlockID
	group int
	file  storage.File
}

// load reads the fields that the id's Part asks for.
func (d *dataset) load(ctx context.Context, id shards.BlockID) (b block, err error) {
	groups := d.groups[id.File]
	l := loading{dataset: d, id: id, group: sort.Search(len(groups), func(i int) bool { return groups[i].First > id.First }) - 1}
	err = d.footers.Use(ctx, id.File, func(f *footer) error {
		return d.Use(ctx, id.File, func(file storage.File, _ io.ReaderAt) error {
			l.footer, l.file = f, file
			b, err = l.run(ctx)
			return err
		})
	})
	return b, err
}

func (l *loading) run(ctx context.Context) (block, error) {
	pieces, small, need := l.pieces()
	if err := l.decoding.Acquire(ctx, min(need, l.decodingBytes)); err != nil {
		return nil, err
	}
	defer l.decoding.Release(min(need, l.decodingBytes))
	l.Budget().Charge(need)
	defer l.Budget().Charge(-need)
	stored, err := l.fetch(ctx, small...)
	defer recycle(stored)
	b := make(block, len(pieces))
	for i := 0; i < len(pieces) && err == nil; i++ {
		switch p := pieces[i]; {
		case p == nil:
		case p.decoded > largePiece:
			b[i], err = l.readLarge(ctx, p)
		default:
			b[i], err = l.decode(p)
		}
		if err != nil && !stream.IsFault(err) {
			err = fmt.Errorf("column %q: %w", l.fields[i], err)
		}
	}
	return b, err
}

// pieces returns one for each field or else nil, those of them that are not large, and about how much
// memory it takes to read them all.
func (l *loading) pieces() (all, small []*piece, need int64) {
	all = make([]*piece, len(l.fields))
	g := l.groups[l.id.File][l.group]
	for column, leaf := range l.leaves {
		if i, ok := slices.BinarySearch(l.fields, leaf.Name); ok && l.id.Part[i] != unwanted {
			_, stored := l.chunk(l.group, column)
			all[i] = new(g.locate(&stored.MetaData, column, l.id.First-g.First, l.id.Rows))
			if p := all[i]; p.decoded > largePiece {
				need += largePiece
			} else {
				small, need = append(small, p), need+p.size()+p.decoded
			}
		}
	}
	return all, small, need
}

// fetch returns the buffer that the pieces' stored bytes are in.
func (l *loading) fetch(ctx context.Context, pieces ...*piece) ([]byte, error) {
	const readsAtOnce = 8
	var size int64
	for _, p := range pieces {
		size += p.size()
	}
	stored := buffer(size)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	room := stored[:size]
	for _, p := range pieces {
		p.stored, room = room[:p.size()], room[p.size():]
		group.Go(func() error { return p.fetch(ctx, l.file) })
	}
	return stored, group.Wait()
}

// newValues makes room for the block's share of the column's content.
func (l *loading) newValues(p *piece, content, count int64) *values {
	rows := l.id.Rows
	v := &values{leaf: &l.leaves[p.column], bits: make([]uint64, 0, rows), defines: make([]uint8, 0, rows)}
	if v.Kind != record.Tensor && count >= rows {
		v.data = buffer(int64(min(float64(max(content, 0))*float64(rows)/float64(count), 2*largestBlock)))
	}
	return v
}

// decode reads a piece that has been fetched.
func (l *loading) decode(p *piece) (*values, error) {
	var content, count, kept int64
	var nulls [][]byte
	var others []byte // what is left of the piece before kept, once pages of nulls are taken out
	in := stream.FromBytes(p.stored)
	err := eachHeader(in, int64(len(p.stored)), func(offset int64, h *format.PageHeader) error {
		content += int64(h.UncompressedPageSize)
		count += int64(max(h.DataPageHeader.V.NumValues, h.DataPageHeaderV2.V.NumValues))
		if isNullPage(h) {
			others = append(others, p.stored[kept:offset]...)
			kept = in.Offset() + int64(h.CompressedPageSize)
			nulls = append(nulls, p.stored[offset:kept])
		} else if h.Type == format.DataPage || h.Type == format.DataPageV2 {
			nulls = append(nulls, nil)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if kept == 0 {
		others = p.stored
	} else {
		others = append(others, p.stored[kept:]...)
	}
	v := l.newValues(p, content, count)
	chunk, stored := l.chunk(l.group, p.column)
	start, _ := chunkRange(&stored.MetaData)
	pages := chunk.PagesFrom(shifted{bytes.NewReader(others), start})
	defer pages.Close()
	return v, v.read(pages, nulls, p.skip, l.id.Rows)
}

func (l *loading) readLarge(ctx context.Context, p *piece) (*values, error) {
	_, stored := l.chunk(l.group, p.column)
	chunk, leaf := &stored.MetaData, &l.leaves[p.column]
	if chunk.Type == format.ByteArray && leaf.Kind != record.Tensor && !leaf.Untyped {
		v := l.newValues(p, chunk.TotalUncompressedSize, l.Metadata().RowGroups[l.group].NumRows)
		open := func() *stream.Reader { return stream.FromFile(ctx, l.file, l.Remote()) }
		if err := sift(v, open, chunk, p, l.id.Rows); !errors.Is(err, errWholePage) {
			return v, err
		}
		recycle(v.data)
	}
	return l.readWhole(ctx, p)
}

// readWhole lets one large piece at a time into memory.
func (l *loading) readWhole(ctx context.Context, p *piece) (*values, error) {
	need := 2*p.size() + p.decoded // parquet-go copies the stored page, and then decompresses it.
	if need/2 > l.Budget().Ration() {
		l.tooLarge.Do(func() {
			l.Log().Warn(fmt.Sprintf("%s: a page of column %q can only be decoded whole, which takes about %s and may exceed the memory budget; "+
				"raise tuning.memory, or write the file with smaller row groups, or with plain or dictionary encoding and zstd",
				l.Listing().Key(l.id.File), l.leaves[p.column].Name, humanize.IBytes(uint64(need))))
		})
	}
	l.whole.Lock()
	defer l.whole.Unlock()
	l.Budget().Charge(need)
	defer l.Budget().Charge(-need)
	stored, err := l.fetch(ctx, p)
	defer recycle(stored)
	if err != nil {
		return nil, err
	}
	return l.decode(p)
}
