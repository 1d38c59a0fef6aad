package exec

import (
	"crypto/sha256"
	"slices"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/cache"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// load fills the worker's items, from the cache where it can, and adds its time to spent. It moves the
// hits to the front and returns their number.
func (w *worker) load(p *program, spent *time.Duration) (hits int) {
	start := w.doing.begin(op.SourceStep, w.items)
	defer w.doing.end()
	defer w.arena.EndStep()
	if p.cache != nil {
		hits = w.lookUp(p)
	}
	if w.attempted[0].given != nil {
		w.adopt(w.items[hits:])
		*spent += time.Since(start)
		return hits
	}
	if w.chunk.Items = w.items[hits:]; hits < len(w.items) {
		w.unit = p.source
		read(w.life, p, &w.chunk, w.Seed, func(it *op.Item) feed.Ref { return w.attempted[it.Slot].Ref })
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

// lookUp fills the items that are cached, moves them to the front and returns their number.
func (w *worker) lookUp(p *program) (hits int) {
	w.keys = slices.Grow(w.keys[:0], len(w.items))[:len(w.items)]
	for i, in := range w.attempted {
		if in.given == nil {
			w.keys[i] = p.cache.Key(w.life, in.Index)
		} else {
			w.keys[i] = contentKey(p, in.given)
		}
	}
	if w.attempted[0].given == nil && !p.info.Computes { // The others are loaded under a grant, which must not wait.
		w.claim = p.cache.Claim(w.life, w.keys)
	}
	for i := range w.items {
		it := &w.items[i]
		in := &w.attempted[it.Slot]
		if in.held = p.cache.Get(w.keys[it.Slot], it, &w.decoder, w.allocReserved); !in.held {
			continue
		}
		if it.Seed = in.KeySeed(w.Seed, it.Key); in.given != nil {
			it.Seed = in.given.Seed
		}
		w.items[hits], w.items[i] = w.items[i], w.items[hits]
		hits++
	}
	return hits
}

// contentKey names the result for a sample that a trainer has sent, and that so has no version here.
func contentKey(p *program, s *record.Sample) cache.Key {
	h := sha256.New()
	table := record.AppendTable(nil, []record.Entry{{Sample: record.Sample{Key: s.Key, Fields: s.Fields}}}, func(data []byte) uint64 {
		h.Write(data)
		return 0
	})
	return sha256.Sum256(h.Sum(append([]byte(p.results), table...)))
}

// runCached runs the head stage on items of which the first hits came from the cache.
func (w *worker) runCached(p *program, hits int) []op.Item {
	items := w.items
	if misses := items[hits:]; len(misses) > 0 && p.cache.HasRoom() {
		w.chunk.SeekIndexes = nil // These samples will not be decoded again.
		copy(misses, w.runStage(&p.toCache, misses, items[:hits]))
		w.chunk.SeekIndexes = p.seekIndexes
		for i := range misses {
			if it := &misses[i]; it.Err == nil && (it.Unread == nil || it.Dropped) {
				w.withRoom(int64(it.Size()), func() { p.cache.Put(w.keys[it.Slot], it, w.arena.Alloc) })
				w.attempted[it.Slot].held = true
			}
		}
		hits = len(items)
	}
	w.claim.Release()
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
