package sequence

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/length"
)

func bucket() op.Operator {
	spec := op.Spec{
		Name: "bucket", Kind: op.Stream, Reads: []op.Port{{Field: "tokens"}},
		Doc: "Puts samples of like length into the same batch, which saves padding.",
		Params: []op.Param{
			{
				Name: "boundaries", Type: op.Ints, Min: new(1.0),
				Doc: "The lengths at which buckets start, in rising order. Without them, each pool of samples is sorted by length.",
			},
			{Name: "pool", Type: op.Int, Default: 16, Min: new(1.0), Max: new(4096.0), Doc: "How many batches a pool holds."},
		},
	}
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := op.NewStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		if cfg.BatchSize == 0 {
			return nil, errors.New("it fills batches, so a batch step must follow")
		}
		boundaries := cfg.Params.Ints("boundaries")
		if !slices.IsSorted(boundaries) {
			return nil, op.BadParam("boundaries", "must be in rising order")
		}
		step.NewStream = func() op.Streamer {
			b := &buckets{field: step.Reads[0], boundaries: boundaries, size: cfg.BatchSize, full: cfg.BatchSize, salt: op.Salt(cfg.ID)}
			if b.held = make([][]measured, len(boundaries)+1); len(boundaries) == 0 {
				b.full *= cfg.Params.Int("pool")
			}
			return b
		}
		return step, nil
	}}
}

type measured struct {
	record.Sample
	length int
}

// buckets holds samples until a bucket is full. A pool is one bucket that is full at several batches.
type buckets struct {
	field      string
	boundaries []int
	size, full int
	salt       uint64
	held       [][]measured
}

func (b *buckets) add(s record.Sample) (bucket int, err error) {
	item := op.Item{Sample: s}
	v, err := item.Need(b.field)
	if err != nil {
		return 0, err
	}
	n, err := length.Of(v)
	if err != nil {
		return 0, fmt.Errorf("field %q is %s, %w", b.field, v.Type(), err)
	}
	bucket, _ = slices.BinarySearch(b.boundaries, n+1)
	b.held[bucket] = append(b.held[bucket], measured{s, n})
	return bucket, nil
}

func (b *buckets) Push(s record.Sample, emit func(record.Sample)) error {
	i, err := b.add(s)
	if err == nil && len(b.held[i]) >= b.full {
		b.release(b.held[i], emit)
		b.held[i] = nil
	}
	return err
}

func (b *buckets) Flush(emit func(record.Sample)) error {
	b.release(slices.Concat(b.held...), emit)
	clear(b.held)
	return nil
}

// release cuts samples into batches by length, and emits the full ones in random order, so that
// lengths do not rise through every pool.
func (b *buckets) release(samples []measured, emit func(record.Sample)) {
	if len(samples) == 0 {
		return
	}
	random := op.NewRand(samples[0].Seed, b.salt)
	slices.SortStableFunc(samples, func(x, y measured) int { return x.length - y.length })
	batches := slices.Collect(slices.Chunk(samples, b.size))
	for i := len(samples)/b.size - 1; i > 0; i-- {
		j := random.Below(i + 1)
		batches[i], batches[j] = batches[j], batches[i]
	}
	for _, s := range slices.Concat(batches...) {
		emit(s.Sample)
	}
}

func (b *buckets) Save() []record.Sample {
	var state []record.Sample
	for _, bucket := range b.held {
		for _, s := range bucket {
			state = append(state, s.Sample)
		}
	}
	return state
}

func (b *buckets) Restore(state []record.Sample) error {
	clear(b.held)
	for _, s := range state {
		if _, err := b.add(s); err != nil {
			return err
		}
	}
	return nil
}
