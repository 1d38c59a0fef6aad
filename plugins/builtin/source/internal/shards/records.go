package shards

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/spill"
)

// Record is the bytes of one entry. They last only for the call that is given them.
type Record struct {
	Data  []byte
	File  int
	owned bool
}

// Keep returns a part of the record in the chunk's memory.
func (r Record) Keep(c *op.Chunk, part []byte) []byte {
	if r.owned {
		return part[:len(part):len(part)]
	}
	kept := c.Alloc(len(part))
	copy(kept, part)
	return kept
}

// Decoder sets an item's fields. One goroutine uses it, for one chunk.
type Decoder func(r Record, c *op.Chunk, it *op.Item) error

// NewDecoder makes a Decoder of the fields that want accepts.
type NewDecoder func(ctx context.Context, want func(field string) bool) Decoder

// records is a Dataset of index entries.
type records struct {
	*Blocks[*recordBlock]
	newDecoder NewDecoder
	blockwise  bool
	spare      sync.Pool // of *recordBlock
}

// Records is the Dataset of a format whose samples are its entries.
func (s *Set) Records(schema record.Schema, newDecoder NewDecoder) op.Dataset {
	has := func(layouts ...index.Layout) bool {
		return slices.ContainsFunc(s.shards, func(sh shard) bool { return slices.Contains(layouts, sh.index.Layout) })
	}
	packed := has(index.Gzipped, index.Copied)
	remote := s.remote && has(index.Direct)
	s.describe(schema, packed || remote)
	d := &records{newDecoder: newDecoder, blockwise: packed || remote && s.blocksPay()}
	d.Blocks = newBlocks(s, d.loadBlock)
	return d
}

// blocksPay weighs a request a record against fetching whole blocks, most of which other ranks use.
func (s *Set) blocksPay() bool {
	const requestCost = 256 << 10 // in bytes of transfer
	var size int64
	for _, sh := range s.shards {
		size += sh.info.Size
	}
	others := int64(max(s.env.WorldSize, 1) - 1)
	return size <= cachedBytes || s.info.Blocks != nil && others*(size/s.info.Len) < requestCost
}

type recordBlock struct {
	start   int64
	content []byte
	entries []index.Entry
	spare   *sync.Pool
}

func (b *recordBlock) Size() int64 { return int64(cap(b.content) + entryBytes*cap(b.entries)) }

func (b *recordBlock) Slices() []spill.Slice {
	recycle := func(content []byte) { (&recordBlock{content: content, spare: b.spare}).Free() }
	return []spill.Slice{spill.Of(&b.content, recycle), spill.Of(&b.entries, nil)}
}

// Free lets go of a buffer that an outsize record has grown.
func (b *recordBlock) Free() {
	if cap(b.content) > 3*index.BlockSize/2 {
		b.content = nil
	}
	b.spare.Put(b)
}

func (b *recordBlock) record(e index.Entry) []byte { return b.content[e.Start-b.start:][:e.Length] }

func (d *records) newBlock() *recordBlock {
	if b, ok := d.spare.Get().(*recordBlock); ok {
		return b
	}
	return &recordBlock{spare: &d.spare}
}

// load reads consecutive records, which the caller must confirm. If there is just one and it is large,
// it goes straight to the memory of c, which may be nil, and is returned.
func (d *records) load(ctx context.Context, b *recordBlock, c *op.Chunk, file int, first, n int64) (owned []byte, err error) {
	const worthACopy = 16 << 10
	err = d.handles.Use(ctx, file, func(h *handle) error {
		entries, err := h.shard.index.Entries(h.index, b.entries[:0], first, n)
		if err != nil {
			return find.Fault(err)
		}
		b.entries, b.start = entries, entries[0].Start
		size := int(entries[n-1].End() - b.start)
		if c != nil && n == 1 && size > worthACopy {
			owned = c.Alloc(size)
			return h.readContent(ctx, owned, b.start)
		}
		if cap(b.content) < size {
			b.content = make([]byte, size+size/8) // so that the next block fits too
		}
		b.content = b.content[:size]
		return h.readContent(ctx, b.content, b.start)
	})
	return owned, err
}

func (d *records) loadBlock(ctx context.Context, id BlockID) (*recordBlock, error) {
	b := d.newBlock()
	_, err := d.load(ctx, b, nil, id.File, id.First, id.Rows)
	return b, cmp.Or(d.confirmFile(ctx, id.File), err)
}

func (d *records) Read(ctx context.Context, c *op.Chunk, want func(string) bool) error {
	decode := d.newDecoder(ctx, want)
	if d.blockwise {
		return d.Each(ctx, c, "", func(it *op.Item, b *recordBlock, id BlockID, row int64) error {
			e := b.entries[row-id.First]
			return d.explain(decode(Record{Data: b.record(e), File: id.File}, c, it), id.File, row, e)
		})
	}
	b := d.newBlock()
	defer b.Free()
	runs := make([]run, 0, len(c.Items))
	for items := c.Items; len(items) > 0; {
		n := 1
		if items[0].Live() {
			n = d.runLength(items)
			runs = append(runs, run{d.readRun(ctx, b, c, items[:n], decode), items[:n]})
		}
		items = items[n:]
	}
	d.confirmRuns(ctx, runs)
	return ctx.Err()
}

// run is items that one read has served.
type run struct {
	file  int
	items []op.Item
}

// confirmRuns looks at each file once for a whole chunk, which keeps that out of the cost of a row.
func (d *records) confirmRuns(ctx context.Context, runs []run) {
	slices.SortFunc(runs, func(a, b run) int { return a.file - b.file })
	var err error
	for i, r := range runs {
		if i == 0 || r.file != runs[i-1].file {
			err = d.confirmFile(ctx, r.file)
		}
		for j := 0; err != nil && j < len(r.items); j++ {
			r.items[j].Fail(op.SourceStep, err)
		}
	}
}

// runLength counts the first items that one read can serve: neighbours in a block of small records.
func (d *records) runLength(items []op.Item) int {
	const fewRows = 128
	at := d.blockAt(items[0].Index)
	end, n := d.blockEnd(at), 1
	if end-d.blocks[at].first < fewRows && !d.remote {
		return 1
	}
	for n < len(items) && items[n].Live() && items[n].Index == items[n-1].Index+1 && items[n].Index < end {
		n++
	}
	return n
}

func (d *records) readRun(ctx context.Context, b *recordBlock, c *op.Chunk, items []op.Item, decode Decoder) (file int) {
	file, first := d.Locate(items[0].Index)
	owned, loadErr := d.load(ctx, b, c, file, first, int64(len(items)))
	for i := range items {
		it, row, err := &items[i], first+int64(i), loadErr
		it.Key = d.key(file, row)
		if err == nil {
			r := Record{Data: owned, File: file, owned: owned != nil}
			if !r.owned {
				r.Data = b.record(b.entries[i])
			}
			err = d.explain(decode(r, c, it), file, row, b.entries[i])
		}
		if err != nil {
			it.Fail(op.SourceStep, err)
		}
	}
	return file
}

func (d *records) explain(err error, file int, row int64, e index.Entry) error {
	switch {
	case err == nil:
		return nil
	case d.format.Encoding != "":
		return fmt.Errorf("%s line %d: %w", d.shards[file].key, e.Line, err)
	}
	return fmt.Errorf("%s record %d: %w", d.shards[file].key, row, err)
}
