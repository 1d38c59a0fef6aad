package subprocess

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
)

const makeItRepeat = "Have it take its randomness from random, NumPy or torch, or give it a fixed seed: " +
	"a seed from the clock, the process id or os.urandom cannot be repeated. Nor can a change to a global, so shuffle a copy of that"

// stream is a plugin's source that can only be iterated over. Each open shard is an iterator in one of the processes.
//
// An iterator that is lost, by a resume or a crash, is run again up to where it was. A hash of its samples
// shows whether it gave the same ones.
type stream struct {
	pool      *pool
	setup     *pluginrpc.Setup
	info      op.DatasetInfo
	described pluginrpc.Stream

	// repeats says that two runs of a shard have given the same samples.
	repeats                  atomic.Bool
	warnShared, warnReplayed sync.Once
	// nanos is the time that its iterators have taken to give that many samples.
	nanos, samples atomic.Int64
}

const replayCost = "resuming runs the iterable again from the start of each open shard, and drops what was already delivered"

func newStream(pool *pool, setup *pluginrpc.Setup, info op.DatasetInfo, described pluginrpc.Stream) (*stream, error) {
	if described.Shards < 1 {
		return nil, errors.New("the plugin gives no shards for its stream")
	}
	info.Shards, info.ShareRows, info.PerRank, info.Random = described.Shards, true, described.PerRank, false
	if described.Shards == 1 && !described.PerRank {
		info.Hints = append(info.Hints, "the iterable is one shard, so one process reads it, and every rank reads all of it to keep its share. "+described.Advice)
	}
	if described.PerRank {
		info.Hints = append(info.Hints, "the iterable gives each rank its own part, so a checkpoint fits only the same world size")
	}
	if !described.HasState {
		info.Hints = append(info.Hints, replayCost)
	}
	return &stream{pool: pool, setup: setup, info: info, described: described}, nil
}

func (s *stream) Info() op.DatasetInfo { return s.info }

func (*stream) Read(context.Context, *op.Chunk, func(string) bool) error {
	return op.Fatal(errors.New("an iterable has no index"))
}

// Close does nothing: the processes are the plugin's.
func (*stream) Close() error { return nil }

// LoadNanos is the mean time that a sample has taken so far.
func (s *stream) LoadNanos() float64 {
	return float64(s.nanos.Load()) / float64(max(s.samples.Load(), 1))
}

func (s *stream) keyPrefix(r op.LoadRequest) (prefix string) {
	if s.info.PerRank && r.Pass.WorldSize > 1 {
		prefix = strconv.Itoa(r.Pass.Rank) + "/"
	}
	if s.info.Shards > 1 {
		prefix += strconv.Itoa(r.Shard) + ":"
	}
	return prefix
}

// Load implements op.Segmented.
func (s *stream) Load(ctx context.Context, r op.LoadRequest) (op.Segment, *op.Cursor, error) {
	var loaded *segment
	var err error
	it, _ := r.Reader.(*iterator)
	if it != nil {
		loaded, err = it.read(ctx, r)
	} else {
		it, loaded, err = s.find(ctx, r)
	}
	var state []byte
	if err == nil {
		state, err = json.Marshal(it.place)
	}
	if it != nil && (err != nil || it.ended) {
		defer it.Close()
	}
	switch {
	case err != nil:
		return nil, nil, err
	case it.ended:
		return loaded, nil, nil
	}
	return loaded, &op.Cursor{Shard: r.Shard, Offset: it.offset, State: state, Reader: it}, nil
}

// find opens an iterator at a cursor, and reads the segment there. It may return an iterator with an error.
func (s *stream) find(ctx context.Context, r op.LoadRequest) (*iterator, *segment, error) {
	var at place
	if r.Offset > 0 && json.Unmarshal(r.State, &at) != nil {
		return nil, nil, op.Fatal(errors.New("the checkpoint is damaged: it has no place in the iterable"))
	}
	// An iterator's own state is believed only if it leads to the same samples. Few of those that shuffle do.
	if at.State != "" && r.Sum != 0 {
		it, loaded, err := s.openAndRead(ctx, r, r.Offset, at)
		if err == nil && loaded.sum == r.Sum {
			return it, loaded, nil
		} else if it != nil {
			it.Close()
		}
	}
	if r.Offset > 0 {
		return s.replay(ctx, r, at)
	}
	if r.Pass.Shared {
		if err := s.checkShareable(ctx, r); err != nil {
			return nil, nil, err
		}
	}
	it, loaded, err := s.openAndRead(ctx, r, 0, place{})
	if err == nil && r.Sum != 0 && loaded.sum != r.Sum {
		err = changed(r)
	}
	return it, loaded, err
}

func (s *stream) openAndRead(ctx context.Context, r op.LoadRequest, offset int64, at place) (*iterator, *segment, error) {
	it, err := s.open(ctx, r, offset, at)
	if err != nil {
		return nil, nil, err
	}
	loaded, err := it.read(ctx, r)
	return it, loaded, err
}

func (s *stream) replay(ctx context.Context, r op.LoadRequest, at place) (*iterator, *segment, error) {
	s.warnReplayed.Do(func() {
		s.pool.config.Log.Warn(fmt.Sprintf("%s: %d samples of shard %d. An exact state_dict() and load_state_dict() on it would save that",
			replayCost, r.Offset, r.Shard))
	})
	it, err := s.open(ctx, r, 0, place{})
	for err == nil && it.offset < r.Offset && !it.ended {
		_, err = it.next(ctx)
	}
	if err != nil {
		return it, nil, err
	}
	if it.ended || it.Sum != at.Sum {
		return it, nil, changed(r)
	}
	loaded, err := it.read(ctx, r)
	if err == nil && r.Sum != 0 && loaded.sum != r.Sum {
		err = changed(r)
	}
	return it, loaded, err
}

func changed(r op.LoadRequest) error {
	return op.Fatal(fmt.Errorf("the iterable cannot go on from sample %d of shard %d: run again, it gives other samples, so some would "+
		"repeat and others be lost. If its data is the same, its order is not. %s", r.Offset, r.Shard, makeItRepeat))
}

// checkShareable refuses to let lanes take turns at the samples of an iterable that gives each of them another order.
func (s *stream) checkShareable(ctx context.Context, r op.LoadRequest) error {
	const refusal = "ranks or lanes would repeat some of the iterable's samples and miss others, since each runs it to keep its own share, and "
	if s.described.Unshareable != "" && r.Pass.WorldSize > 1 {
		return op.Fatal(errors.New(refusal + s.described.Unshareable))
	}
	if s.repeats.Load() {
		return nil
	}
	if same, err := s.startsAlike(ctx, r); err != nil {
		return err
	} else if !same {
		return op.Fatal(errors.New(refusal + "two runs gave other samples. " + makeItRepeat))
	}
	s.repeats.Store(true)
	s.warnShared.Do(func() {
		s.pool.config.Log.Warn(fmt.Sprintf("the iterable has fewer shards (%d) than there are ranks or lanes, so each of those reads all of it "+
			"and keeps its share. %s", s.info.Shards, s.described.Advice))
	})
	return nil
}

// startsAlike compares the first samples of three runs. Each is open while the next starts, so the second gets
// another process if there can be one, and the third finds what the first has left behind in its own.
func (s *stream) startsAlike(ctx context.Context, r op.LoadRequest) (bool, error) {
	var last *iterator
	defer func() {
		if last != nil {
			last.Close()
		}
	}()
	for range 3 {
		it, err := s.open(ctx, r, 0, place{})
		if err != nil {
			return false, err
		}
		earlier := last
		if last = it; earlier != nil {
			earlier.Close()
		}
		if _, err = it.next(ctx); err != nil || earlier != nil && earlier.Sum != it.Sum {
			return false, err
		}
	}
	return true, nil
}
