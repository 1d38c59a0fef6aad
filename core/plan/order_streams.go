package plan

import (
	"errors"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// window shuffles a stream. Its choices come from the samples' own seeds, so the samples are its whole state.
type window struct {
	size int
	salt uint64
	held []record.Sample
}

func newWindow(cfg op.Config) op.Streamer {
	return &window{size: cfg.Params.Int("window"), salt: op.Salt(cfg.ID)}
}

func (w *window) Push(s record.Sample, emit func(record.Sample)) error {
	w.held = append(w.held, s)
	last := len(w.held) - 1
	random := op.NewRand(s.Seed, w.salt)
	i := random.Below(len(w.held))
	w.held[i], w.held[last] = w.held[last], w.held[i]
	if len(w.held) > w.size {
		emit(w.held[last])
		w.held = w.held[:last]
	}
	return nil
}

func (w *window) Flush(emit func(record.Sample)) error {
	for _, s := range w.held {
		emit(s)
	}
	w.held = nil
	return nil
}

func (w *window) Save() []record.Sample { return slices.Clone(w.held) }

func (w *window) Restore(state []record.Sample) error {
	w.held = slices.Clone(state)
	return nil
}

// quota is one lane's part of a take that follows a step which changes counts.
type quota struct{ left int64 }

func newQuota(cfg op.Config) op.Streamer {
	lanes := max(cfg.Lanes, 1)
	return &quota{int64((cfg.Params.Int("count") + lanes - 1) / lanes)}
}

func (q *quota) Push(s record.Sample, emit func(record.Sample)) error {
	if q.left > 0 {
		q.left--
		emit(s)
	}
	return nil
}

func (q *quota) Done() bool { return q.left == 0 }

func (*quota) Flush(func(record.Sample)) error { return nil }

// Save keeps the count in a sample's seed.
func (q *quota) Save() []record.Sample { return []record.Sample{{Seed: uint64(q.left)}} }

func (q *quota) Restore(state []record.Sample) error {
	if len(state) != 1 || int64(state[0].Seed) < 0 {
		return errors.New("its state is not a count")
	}
	q.left = int64(state[0].Seed)
	return nil
}
