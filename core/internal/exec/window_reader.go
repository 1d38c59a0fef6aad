package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/op"
)

// windowReader reads the shards that are dealt to one lane. Positions in the order of the shards count
// on from pass to pass, so that even with fewer shards than lanes an endless lane gets some.
type windowReader struct {
	*Config
	want        func(field string) bool
	meter       *meter // may be nil
	shards      cursor
	lane, lanes int64
	first, end  int64 // the range of positions; end is -1 if there is none

	at      Window
	readers []op.ShardReader // beside at.Open; nil until first used
}

// newWindowReader is for a lane's part of one pass, or of all passes if that is negative.
func (c *Config) newWindowReader(lane, lanes int, pass int64, want func(string) bool) *windowReader {
	n := c.Order.Info.Len
	r := &windowReader{Config: c, want: want, shards: cursor{order: c.Order, length: n}, lane: int64(lane), lanes: int64(lanes), end: -1}
	if pass >= 0 {
		r.first, r.end = pass*n, (pass+1)*n
	}
	return r
}

// Scan shows visit the samples of one pass over a streamed source, in the order of a single lane, for as
// long as it asks for more. An item is good only during the call.
func (c *Config) Scan(ctx context.Context, pass int64, want func(string) bool, visit func(*op.Item) (more bool)) error {
	r := c.newWindowReader(0, 1, pass, want)
	defer r.close()
	for {
		w, err := r.next(ctx)
		if w == nil {
			return err
		}
		enough := slices.ContainsFunc(w.items, func(it *op.Item) bool { return !visit(it) })
		if w.release(); enough {
			return nil
		}
	}
}

func (r *windowReader) resume(at Window) {
	r.at, r.readers = at, make([]op.ShardReader, len(at.Open))
}

// next returns the next window that has samples, or nil at the end and with an error.
func (r *windowReader) next(ctx context.Context) (*window, error) {
	const barrenPasses = 64
	for dealt := r.at.Dealt; r.at.Dealt-dealt <= barrenPasses*r.shards.length; {
		if r.deal(); len(r.at.Open) == 0 {
			return nil, nil
		}
		w, err := r.read(ctx)
		if err == nil && len(w.items) > 0 {
			return w, nil
		}
		if w.release(); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("lane %d gets only empty shards, so the epoch can never be filled; remove those, or shuffle", r.lane)
}

// deal opens further shards. With no shuffle it opens one, which keeps the order that an index gives.
func (r *windowReader) deal() {
	most := 1
	if len(r.Order.Steps) > 0 {
		most = openShards
	}
	for r.at.Open = slices.Clone(r.at.Open); len(r.at.Open) < most; r.at.Dealt++ {
		position := r.first + r.at.Dealt*r.lanes + r.lane
		if (r.end >= 0 && position >= r.end) || (len(r.at.Open) > 0 && position/r.shards.length != r.at.Pass) {
			return
		}
		ref := r.shards.ref(position)
		r.at.Pass, r.at.Open, r.readers = ref.Pass, append(r.at.Open, Place{Shard: int(ref.Index)}), append(r.readers, nil)
	}
}

// read takes a segment from each open shard. It returns a window, to be released, even with an error.
func (r *windowReader) read(ctx context.Context) (*window, error) {
	w := &window{start: new(r.at)}
	w.users.Store(1)
	n := len(r.at.Open)
	chunks, offsets, errs := make([]op.Chunk, n), make([]int64, n), make([]error, n)
	var group sync.WaitGroup
	for i := range n {
		arena := &memory.Arena{Pool: r.Pool, Budget: r.Budget}
		w.arenas, chunks[i].Memory = append(w.arenas, arena), memory.Unbatched{Arena: arena}
		group.Go(func() { offsets[i], errs[i] = r.segment(ctx, i, &chunks[i]) })
	}
	group.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil && err != io.EOF }); i >= 0 {
		return w, errs[i]
	}
	var open []Place
	var readers []op.ShardReader
	for i, place := range r.at.Open {
		for it := range chunks[i].Items {
			w.items = append(w.items, &chunks[i].Items[it])
		}
		if errs[i] == nil {
			open, readers = append(open, Place{place.Shard, offsets[i]}), append(readers, r.readers[i])
		}
	}
	r.arrange(w)
	r.at.First, r.at.Open, r.readers = w.end(), open, readers
	return w, nil
}

// arrange shuffles a window's samples as the shards are shuffled, and seeds them as an index would.
func (r *windowReader) arrange(w *window) {
	order := shuffle.Order{Info: op.DatasetInfo{Len: int64(len(w.items))}, Steps: r.Order.Steps}
	at := order.Pass(int64(op.Derive(op.Derive(uint64(r.at.Pass), uint64(r.lane)), uint64(r.at.First))))
	read := slices.Clone(w.items)
	for i := range w.items {
		it := read[at(int64(i)).Index]
		it.Seed, w.items[i] = Ref{Pass: r.at.Pass}.keySeed(r.Seed, it.Key), it
	}
}

// segment reads from the i-th open shard, and closes that at its end or a fault.
func (r *windowReader) segment(ctx context.Context, i int, c *op.Chunk) (offset int64, err error) {
	place, start := r.at.Open[i], time.Now()
	if int64(place.Shard) >= r.shards.length {
		return 0, errors.New("the checkpoint is damaged: it names a shard that the source lacks")
	}
	for tries := 0; ; tries++ {
		if c.Items, err = nil, ctx.Err(); err == nil && r.readers[i] == nil {
			r.readers[i], err = r.Streamed.OpenShard(ctx, place.Shard, place.Offset)
		}
		if err == nil {
			if offset, err = r.readers[i].Next(c, r.want); err != nil {
				err = cmp.Or(r.readers[i].Close(), err)
				r.readers[i] = nil
			}
		}
		if !op.IsTransient(err) || tries == readRetries {
			break
		}
		r.Meters.retries.Add(1)
		select {
		case <-time.After(readBackoff << (2 * tries)):
		case <-ctx.Done():
		}
	}
	if r.meter != nil {
		r.meter.add(len(c.Items), time.Since(start))
	}
	return offset, err
}

func (r *windowReader) close() {
	for _, reader := range r.readers {
		if reader != nil {
			_ = reader.Close() // Nothing more is wanted from it.
		}
	}
}
