package exec

import (
	"context"

	"github.com/cedar-engine/cedar-engine/core/internal/feed"
)

// fillerTries is how many samples are tried for a batch that has no good one of its own.
const fillerTries = 1000

// findFiller puts the pass's first good sample in row 0. That rests on no other batch, so a resumed
// run finds the same one.
func (w *worker) findFiller(ctx context.Context, j *job) error {
	tries := 0
	wanted := func() bool { return j.errors[0] != nil && j.errors[0].skippable() && tries < fillerTries }
	try := func(in input) {
		tries++
		in.job, in.row, j.errors[0] = j, 0, nil
		w.inputs = append(w.inputs[:0], in)
		w.perform(ctx)
	}
	if w.Layout.Lanes == 0 {
		cursor, first := w.Feed().Cursor(feed.Prefetch{}), j.inputs[0].Pass*w.Layout.Samples
		for n := int64(0); n < w.Layout.Samples && wanted(); n++ {
			try(input{Ref: cursor.Peek(first + n)})
		}
	}
	for id := 0; id < w.Layout.Lanes && wanted(); id++ {
		if err := w.replayLane(ctx, id, j.epoch, wanted, try); err != nil {
			return err
		}
	}
	if j.errors[0] != nil {
		return j.errors[0]
	}
	return nil
}

// replayLane runs a lane from its start, apart from any batch, and shows use its samples while more holds.
func (e *Executor) replayLane(ctx context.Context, id int, epoch int64, more func() bool, use func(input)) error {
	r := &run{Executor: e, wake: make(chan struct{}, 1), ready: make(chan struct{}, 1)}
	r.ctx, r.cancel = context.WithCancel(ctx)
	defer r.stop()
	l, err := r.newLane(epoch, LaneState{ID: id}, r.wake)
	if err != nil {
		return err
	}
	defer l.close()
	for left := true; left && err == nil && more(); {
		var taken job
		left, err = l.advance(&taken, 1)
		for _, in := range taken.inputs {
			use(in)
		}
		taken.releaseInputs()
	}
	return err
}
