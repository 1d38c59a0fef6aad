package shards

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/lru"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/spill"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

const (
	// cachedBytes of data fit the block cache, and so can be read in any order.
	cachedBytes = 32 << 20
	// A shuffle has two windows of 8 blocks in use as one gives way to the next. From an object store,
	// a third is on its way.
	localBlocks, remoteBlocks = 18, 26
	entryBytes                = 24 // of an index.Entry
)

// BlockID names a block.
type BlockID struct {
	File, Number int
	// First is the file's row at which the block starts, and Rows counts its rows.
	First, Rows int64
	// Part tells apart loads of one block that hold different fields.
	Part string
}

// Block is the rows of a BlockID, loaded. Free is not called if its slices have been moved.
type Block interface {
	lru.Value
	// Slices lists the bulk of its memory.
	Slices() []spill.Slice
}

// Blocks reads samples a block at a time, through a cache. That holds as many blocks whatever the
// budget, which decides only how many of them are in memory.
type Blocks[V Block] struct {
	*Set
	cache    *lru.Cache[BlockID, *counted[V]]
	capacity int // in blocks
	ahead    forecast
}

type counted[V Block] struct {
	value  V
	size   int64
	place  *spill.Place
	served atomic.Int64
}

func (c *counted[V]) Size() int64 { return c.size }

func (c *counted[V]) Free() {
	if !c.place.OnDisk() {
		c.value.Free()
	}
	c.place.Free()
}

// NewBlocks serves a format whose records can only be loaded in blocks.
func NewBlocks[V Block](s *Set, schema record.Schema, load func(context.Context, BlockID) (V, error)) *Blocks[V] {
	s.describe(schema, true)
	return newBlocks(s, load)
}

func newBlocks[V Block](s *Set, load func(context.Context, BlockID) (V, error)) *Blocks[V] {
	b := &Blocks[V]{Set: s, capacity: localBlocks}
	if s.info.Blocks == nil && s.params.String("shuffle_by") == "auto" {
		b.capacity = len(s.blocks)
	} else if s.remote {
		b.capacity = remoteBlocks
	}
	limits := lru.Limits{Bytes: cachedBytes, Entries: b.capacity}
	b.cache = lru.New(limits, nil, func(ctx context.Context, id BlockID) (*counted[V], error) {
		value, err := load(ctx, id)
		if err != nil {
			return nil, err
		}
		size := value.Size()
		return &counted[V]{value: value, size: size, place: s.store.Keep(size, value.Slices()...)}, nil
	})
	return b
}

func (b *Blocks[V]) id(n int, part string) BlockID {
	at := b.blocks[n]
	return BlockID{int(at.file), int(at.number), at.first - b.shards[at.file].first, b.blockEnd(n) - at.first, part}
}

// Each gives the live items their keys and calls fill with each one's block, which it must not keep.
// The blocks that a chunk needs load side by side.
func (b *Blocks[V]) Each(ctx context.Context, c *op.Chunk, part string, fill func(it *op.Item, block V, id BlockID, row int64) error) error {
	const blocksAtOnce = 8
	var wanted []blockUse[V]
	for it := range c.Live() {
		n := b.blockAt(it.Index)
		at := 0
		for at < len(wanted) && wanted[at].n != n {
			at++
		}
		if at == blocksAtOnce {
			b.serve(ctx, wanted, fill)
			wanted, at = wanted[:0], 0
		}
		if at == len(wanted) {
			id := b.id(n, part)
			wanted = append(wanted, blockUse[V]{n: n, id: id, lease: b.cache.Start(id)})
			for _, next := range b.ahead.after(n, len(b.blocks)) {
				b.cache.Start(b.id(next, part)).Release()
			}
		}
		wanted[at].items = append(wanted[at].items, it)
	}
	b.serve(ctx, wanted, fill)
	return ctx.Err()
}

type blockUse[V Block] struct {
	n     int
	id    BlockID
	lease lru.Lease[BlockID, *counted[V]]
	items []*op.Item
}

func (b *Blocks[V]) serve(ctx context.Context, wanted []blockUse[V], fill func(*op.Item, V, BlockID, int64) error) {
	for _, use := range wanted {
		block, loadErr := use.lease.Wait(ctx)
		if loadErr != nil && !stream.IsFault(loadErr) {
			loadErr = fmt.Errorf("%s, rows %d to %d: %w", b.shards[use.id.File].key, use.id.First, use.id.First+use.id.Rows-1, loadErr)
		}
		for _, it := range use.items {
			row := it.Index - b.shards[use.id.File].first
			it.Key = b.key(use.id.File, row)
			err := loadErr
			if err == nil {
				err = fill(it, block.value, use.id, row)
			}
			if err != nil {
				it.Fail(op.SourceStep, err)
			}
		}
		if loadErr == nil {
			block.place.Rest()
			b.count(use, block)
		}
		use.lease.Release()
	}
}

// count lets a block go once all its samples are read.
func (b *Blocks[V]) count(use blockUse[V], block *counted[V]) {
	if block.served.Add(int64(len(use.items))) >= use.id.Rows && len(b.info.Blocks) > b.capacity {
		use.lease.Drop()
	}
}

// Anticipate implements op.Anticipator.
func (b *Blocks[V]) Anticipate(now, next []int64) {
	blocks := func(samples []int64) (numbers []int) {
		for _, i := range samples {
			numbers = append(numbers, b.blockAt(i))
		}
		return numbers
	}
	if b.remote { // Local blocks cost CPU rather than waiting, so an early start gains nothing.
		b.ahead.anticipate(blocks(now), blocks(next))
	}
}

// Close frees the cache and closes the files.
func (b *Blocks[V]) Close() error {
	b.cache.Close()
	return b.Set.Close()
}
