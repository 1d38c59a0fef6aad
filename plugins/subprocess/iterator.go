package subprocess

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
)

// A call takes few samples, so that other calls get their turn at the process, and the first ones fewer, so that
// a slow iterable starts soon. Checkpoints rest on these sizes.
const (
	firstRows = 64
	callRows  = 256
	callBytes = 2 << 20
	// A lane's shuffle mixes one segment of each open shard. These are the sizes of all those together.
	windowRows  = 2048
	windowBytes = 32 << 20
	openShards  = 8
)

// place is how far an iterator has come, beyond its cursor's Offset. It is the cursor's State.
type place struct {
	// Sum is a hash of all its samples so far.
	Sum uint64 `json:"sum,string"`
	// State is the iterator's own, if it has one.
	State string `json:"state,omitempty"`
}

// iterator is one shard of a stream, open in one process. It must be closed.
type iterator struct {
	stream *stream
	proc   *process
	id     int64
	shard  int
	start  *pluginrpc.Start // until the first call

	offset int64
	place
	ended bool
}

// open starts a shard at a place that has a State, or else at its beginning.
func (s *stream) open(ctx context.Context, r op.LoadRequest, offset int64, at place) (*iterator, error) {
	proc, err := s.pool.pin(ctx)
	if err != nil {
		return nil, err
	}
	start := &pluginrpc.Start{
		Shard: r.Shard, Pass: r.Pass.Number, Seed: r.Pass.Seed, Rank: r.Pass.Rank, WorldSize: r.Pass.WorldSize, State: at.State,
	}
	return &iterator{stream: s, proc: proc, id: s.pool.iterators.Add(1), shard: r.Shard, start: start, offset: offset, place: at}, nil
}

func (it *iterator) Close() error {
	it.stream.pool.unpin(it.proc, it.id)
	return nil
}

// next makes one call.
func (it *iterator) next(ctx context.Context) (block, error) {
	var b block
	var response pluginrpc.Response
	pool, setup := it.stream.pool, it.stream.setup
	request := &pluginrpc.Next{Step: setup.Step, Iterator: it.id, Start: it.start, Rows: int(min(max(it.offset, firstRows), callRows)), Bytes: callBytes}
	err := pool.callOn(ctx, it.proc, func(p *process, _ *claim) (err error) {
		if _, err = p.setUp(setup); err != nil {
			return err
		}
		request.Drop = pool.takeClosed(p)
		start := time.Now()
		b, response, err = p.askForBlock(pluginrpc.Request{Next: request})
		it.stream.nanos.Add(int64(time.Since(start)))
		it.stream.samples.Add(int64(len(b.entries)))
		if err == nil && len(b.entries) == 0 && !response.Ended && response.Raised == nil {
			return p.malformed(errors.New("an iterator gives no sample, but has not ended"))
		}
		return err
	})
	if err != nil {
		return block{}, err
	}
	it.start, it.offset = nil, it.offset+int64(len(b.entries))
	if raised := response.Raised; raised != nil {
		err := fmt.Errorf("the iterable failed after %d samples of shard %d: %s", it.offset, it.shard, raised.Error)
		if raised.Transient {
			return block{}, op.Transient(err)
		}
		return block{}, op.Fatal(err)
	}
	it.place, it.ended = place{op.Derive(it.Sum, b.sum()), response.State}, response.Ended
	return b, nil
}

// read takes the next segment.
func (it *iterator) read(ctx context.Context, r op.LoadRequest) (*segment, error) {
	s := &segment{prefix: it.stream.keyPrefix(r), first: it.offset, want: r.Want}
	parts := min(it.stream.info.Shards, openShards)
	for payloads, more := 0, true; more; {
		b, err := it.next(ctx)
		if err != nil {
			return nil, err
		}
		s.add(b)
		payloads += len(b.data)
		more = r.Pass.Shuffled && !it.ended && s.Len() < windowRows/parts && payloads < windowBytes/parts
	}
	s.sum = it.Sum | 1
	return s, nil
}
