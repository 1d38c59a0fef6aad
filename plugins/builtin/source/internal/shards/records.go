package shards

import (
	"cmp"
	"context"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

// records is a Dataset of index entries. They can be loaded by the block, or read one by one.
type records struct {
	*Set
	newDecoder NewDecoder
}

// Records is the Dataset of an indexed format whose samples are its entries.
func (s *Set) Records(schema record.Schema, newDecoder NewDecoder) Indexed {
	s.Describe(schema)
	return &records{s, newDecoder}
}

// Indexed is a Dataset that has an index.
type Indexed interface {
	op.Dataset
	op.Segmented
}

func (d *records) Load(ctx context.Context, request op.LoadRequest) (op.Segment, *op.Cursor, error) {
	b := d.BlockAt(request.Offset)
	s := &segment{set: d.Set, newDecoder: d.newDecoder, want: request.Want}
	err := d.fill(ctx, s, nil, b.File, b.First, b.Rows)
	if err = cmp.Or(d.confirmFile(ctx, b.File), err); err != nil {
		return nil, nil, err
	}
	return s, nil, nil
}

// fill reads consecutive records, which the caller must confirm. If there is just one and it is large,
// it goes straight to the memory of c, which may be nil.
func (d *records) fill(ctx context.Context, s *segment, c *op.Chunk, file int, first, n int64) error {
	const worthACopy = 16 << 10
	s.file, s.first = file, first
	return d.handles.Use(ctx, file, func(h *handle) error {
		entries, err := h.shard.index.Entries(h.index, slices.Grow(s.entries[:0], int(n)), first, n)
		if err == nil && h.shard.portable != "" {
			err = h.shard.index.ReadSums(h.index, entries, first)
		}
		if err != nil {
			return find.Fault(err)
		}
		s.entries, s.start = entries, entries[0].Start
		size := int(entries[n-1].End() - s.start)
		borrows := c != nil && n == 1 && size > worthACopy
		if borrows || s.borrowed {
			s.Release()
		}
		if borrows {
			s.content, s.borrowed = c.Alloc(size), true
		} else {
			s.content = buffers.Extend(s.content[:0], size)
		}
		return h.readContent(ctx, s.content, s.start)
	})
}

// run is items that one read has served.
type run struct {
	file  int
	items []op.Item
}

func (d *records) Read(ctx context.Context, c *op.Chunk, want func(string) bool) error {
	decode := d.newDecoder(ctx, want)
	s := &segment{set: d.Set}
	defer s.Release()
	runs := make([]run, 0, len(c.Items))
	for items := c.Items; len(items) > 0; {
		n := 1
		if items[0].Live() {
			n = d.runLength(items)
			d.readRun(ctx, s, c, items[:n], decode)
			runs = append(runs, run{s.file, items[:n]})
		}
		items = items[n:]
	}
	d.confirmRuns(ctx, runs)
	return ctx.Err()
}

// runLength counts the first items that one read can serve: neighbours in a block, unless they are
// large and cheap to read alone.
func (d *records) runLength(items []op.Item) int {
	const fewRows = 128
	at := d.blockAt(items[0].Index)
	end, n := d.blockEnd(at), 1
	if end-d.blocks[at].first < fewRows && !d.remote && !d.shards[d.blocks[at].file].index.Packed() {
		return 1
	}
	for n < len(items) && items[n].Live() && items[n].Index == items[n-1].Index+1 && items[n].Index < end {
		n++
	}
	return n
}

func (d *records) readRun(ctx context.Context, s *segment, c *op.Chunk, items []op.Item, decode Decoder) {
	file, first := d.Locate(items[0].Index)
	err := d.fill(ctx, s, c, file, first, int64(len(items)))
	for i := range items {
		if err == nil {
			s.decode(decode, i, c, &items[i])
			continue
		}
		items[i].Key = d.Key(file, first+int64(i))
		items[i].Fail(op.SourceStep, err)
	}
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
