package exec

import (
	"context"
	"slices"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// load fills the worker's items, from the cache where it can, and adds its time to spent. It moves the
// hits to the front and returns their number.
func (w *worker) load(p *program, spent *time.Duration) (hits int) {
	start := w.doing.begin(op.SourceStep, w.items)
	defer w.doing.end()
	ref := func(it *op.Item) Ref { return w.attempted[it.Slot].Ref }
	if p.cache != nil {
		w.keys = slices.Grow(w.keys[:0], len(w.items))[:len(w.items)]
		for i := range w.items {
			it := &w.items[i]
			w.keys[it.Slot] = p.cache.Key(w.life, it.Index)
			if p.cache.Get(w.keys[it.Slot], it, &w.decoder, w.arena.Alloc) {
				it.Seed = ref(it).keySeed(w.Seed, it.Key)
				w.items[hits], w.items[i] = w.items[i], w.items[hits]
				hits++
			}
		}
	}
	if w.chunk.Items = w.items[hits:]; hits < len(w.items) {
		w.unit = p.source
		read(w.life, p, &w.chunk, w.Seed, ref)
		w.unit = nil
	}
	for i := range w.items {
		w.spent.ReadBytes += int64(w.items[i].Size())
	}
	elapsed := time.Since(start)
	*spent += elapsed
	p.reading.add(len(w.items), elapsed)
	return hits
}

// Wait implements op.Chunk's. The worker holds a grant before and after, as whoever runs a stage does.
func (w *worker) Wait(f func()) {
	start := time.Now()
	w.CPU.Release()
	defer func() {
		w.spent.Read += time.Since(start)
		_ = w.CPU.Acquire(context.WithoutCancel(w.life)) // Only the end of its context fails it.
		w.spent.Compute -= time.Since(start)
	}()
	f()
}

// runCached runs the head stage on items of which the first hits came from the cache.
func (w *worker) runCached(p *program, hits int) []op.Item {
	items := w.items
	if misses := items[hits:]; len(misses) > 0 && p.cache.HasRoom() {
		copy(misses, w.runStage(&p.toCache, misses, items[:hits]))
		for i := range misses {
			if it := &misses[i]; it.Err == nil {
				p.cache.Put(w.keys[it.Slot], it, w.arena.Alloc)
			}
		}
		hits = len(items)
	}
	switch hits {
	case 0:
		return w.runStage(&p.head, items, nil)
	case len(items):
		items = w.runStage(&p.fromCache, items, nil)
	default:
		cached := w.runStage(&p.fromCache, items[:hits], items[hits:])
		items = slices.Concat(cached, w.runStage(&p.head, items[hits:], cached))
	}
	slices.SortStableFunc(items, func(a, b op.Item) int { return a.Slot - b.Slot })
	return items
}
