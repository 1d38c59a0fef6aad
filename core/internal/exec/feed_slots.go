package exec

import "github.com/cedar-engine/cedar-engine/core/internal/feed"

// Feed is the source in its order.
func (c *Config) Feed() feed.Feed {
	return feed.Feed{Info: c.Source, Order: c.Order, Layout: c.Layout, Segments: c.Segments}
}

// prefetch is for a feed that has that many workers to keep busy.
func (e *Executor) prefetch(workers int) feed.Prefetch {
	return feed.Prefetch{On: e.Prefetch, Workers: workers, Cached: func(index int64) bool {
		cache := e.program.Load().cache
		return cache != nil && cache.Has(cache.Key(e.life, index))
	}}
}

// feedSlots plans the batches of a one-to-one pipeline, each a fixed range of the order.
func (r *run) feedSlots(at Position) {
	cursor := r.Feed().Cursor(r.prefetch(r.Workers))
	defer cursor.Close()
	batches, _ := r.Layout.Batches()
	for epoch, index := at.Epoch, at.Batch; r.await(func() bool { return r.hasRoom(epoch) }); {
		j := r.newJob(epoch, index)
		if index >= batches {
			r.submit(j.endEpoch())
			epoch, index = epoch+1, 0
			continue
		}
		start, end := r.Layout.Slice(epoch, index)
		j.inputs = make([]input, 0, end-start)
		for position := start; position < end; position++ {
			j.add(input{Ref: cursor.Ref(position, &j.hold)})
		}
		if start == end {
			j.filler = true
			j.add(input{Ref: cursor.Filler(epoch, index, &j.hold)})
		}
		r.seal(j)
		r.submit(j)
		index++
	}
}
