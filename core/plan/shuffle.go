package plan

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// ShuffleName is the operator of the nodes in Plan.Order that permute indexes.
const ShuffleName = "shuffle"

// shuffleOperator is bound only behind a step that makes new samples, which have no index to permute.
func shuffleOperator() op.Operator {
	spec := op.Spec{
		Name: ShuffleName, Kind: op.Stream,
		Doc: "Reads the samples in a new order each epoch. The order covers the whole source and takes no memory.",
		Params: []op.Param{{
			Name: "window", Type: op.Int, Default: 1024, Min: new(1.0), Max: new(float64(1 << 24)),
			Doc: "After a step that makes new samples, such as a flat-map: how many of them are held and mixed.",
		}},
	}
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := op.NewStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		step.NewStream = func() op.Streamer { return &window{size: cfg.Params.Int("window"), salt: op.Salt(cfg.ID)} }
		return step, nil
	}}
}

// window shuffles a stream. Its choices come from the samples' own seeds, so the samples are its whole state.
type window struct {
	size int
	salt uint64
	held []record.Sample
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
