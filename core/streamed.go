package core

import (
	"context"
	"errors"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

func (l *Loader) streamed() bool { return l.written.Source.Info.Shards > 0 }

// streamedSamples is the source's estimate for all ranks together, or 0.
func (l *Loader) streamedSamples() int64 {
	info := l.written.Source.Info
	if info.PerRank {
		return info.Len * int64(l.setup.options.WorldSize)
	}
	return info.Len
}

// fitToStream leaves in the plan's Order only what can be done to shards. A last take counts samples
// in the lanes instead, and the other steps that need an index are refused.
func (l *Loader) fitToStream() error {
	if !l.streamed() {
		return nil
	}
	p := l.written
	if p.Source.Info.PassLen > 0 && l.setup.options.StepsPerEpoch == 0 {
		return p.Source.Written.Wrap(errors.New("streamed sources cannot carry on from one epoch of that length to the next; " +
			"set steps_per_epoch (--steps-per-epoch) instead, or remove their `stream`"))
	}
	if last := len(p.Order) - 1; last >= 0 && p.Order[last].Is(plan.Take) && l.setup.options.StepsPerEpoch == 0 {
		p.Order, p.Steps = p.Order[:last], slices.Insert(p.Steps, 0, p.Order[last])
	}
	for _, n := range slices.Concat(p.Order, slices.DeleteFunc(slices.Clone(p.Steps), func(n *plan.Node) bool { return n.ChoosesBy() == "" })) {
		endless := n.Is(plan.Repeat) && !n.Params.Has("count") && l.setup.options.StepsPerEpoch > 0
		switch {
		case n.Is(plan.Shuffle) || endless:
		case p.Source.Info.Computes:
			return n.Written.Wrap(errors.New("here it needs an index, which an iterable lacks; remove this step, or read a dataset that has one"))
		default:
			return n.Written.Wrap(errors.New("here it needs an index, which a streamed source lacks; remove this step or the source's `stream`"))
		}
	}
	return p.Rebind()
}

// excerpt is a few samples of a streamed source, as a Dataset that has an index.
type excerpt []op.Item

// excerpt reads the samples that the options name, as one lane would meet them.
func (l *Loader) excerpt(ctx context.Context, cfg exec.Config, order shuffle.Order, o PreviewOptions) (found excerpt, err error) {
	example, source := "", cfg.Feed()
	source.Order = order
	err = source.Scan(ctx, o.Epoch, func(it *op.Item) bool {
		example = it.Key
		if o.Key == "" || o.Key == it.Key {
			found = append(found, *it)
		}
		return len(found) == 0 || (o.Key == "" && len(found) < o.Count)
	})
	if err == nil && found == nil {
		err = noSuchKey(o.Key, example)
	}
	return found, err
}

func (l *Loader) chooseStreamed(ctx context.Context, o PreviewOptions) (op.Dataset, []shuffle.Pick, error) {
	found, err := l.excerpt(ctx, l.config(), l.order, o)
	picks := make([]shuffle.Pick, len(found))
	for i := range picks {
		picks[i].Index = int64(i)
	}
	return found, picks, err
}

func (e excerpt) Info() op.DatasetInfo { return op.DatasetInfo{Len: int64(len(e))} }

func (e excerpt) Read(_ context.Context, c *op.Chunk, _ func(string) bool) error {
	for it := range c.Live() {
		if it.Sample = e[it.Index].Share(); e[it.Index].Err != nil {
			it.Fail(op.SourceStep, e[it.Index].Err)
		}
	}
	return nil
}

func (excerpt) Close() error { return nil }
