package core

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// index applies the plan's Order to the dataset.
func (l *Loader) index(ctx context.Context) (order shuffle.Order, err error) {
	p := l.essential.Plan
	if order.Info = p.Source.Info; l.streamed() {
		order.Info = op.DatasetInfo{Len: int64(order.Info.Shards)}
	}
	var filters []*plan.Node
	var splits []func(int64) bool
	for i, n := range p.Order {
		count := int64(n.Params.Int("count"))
		switch {
		case n.Kind() == op.Filter:
			filters = append(filters, n)
		case n.Is(plan.Split):
			splits = append(splits, split(n.Params, order.Info.Len))
		case n.Is(plan.Shuffle):
			order.Steps = append(order.Steps, shuffle.Step{Key: op.Derive(l.setup.seed, op.Salt(n.ID))})
		case n.Is(plan.Take):
			order.Steps = append(order.Steps, shuffle.Step{Take: count})
		case count > 0 || plan.Takes(p.Order[i:]) || plan.Takes(p.Steps):
			order.Steps = append(order.Steps, shuffle.Step{Repeat: cmp.Or(count, shuffle.Forever)})
		case l.setup.options.StepsPerEpoch == 0:
			return order, n.Written.Wrap(errors.New("the epoch would never end; give it a count, add take, or set steps_per_epoch"))
		}
	}
	if len(filters)+len(splits) > 0 {
		order.Keep, err = l.subset(ctx, filters, splits)
	}
	return order, err
}

func split(params op.Params, samples int64) func(index int64) bool {
	count := int64(math.Round(params.Float("fraction") * float64(samples)))
	validates, wanted := shuffle.Split(samples, count, uint64(params.Int("seed"))), params.String("part") == "validation"
	return func(index int64) bool { return validates(index) == wanted }
}

func (l *Loader) subset(ctx context.Context, filters []*plan.Node, splits []func(int64) bool) (*shuffle.Subset, error) {
	p, kept := l.essential.Plan, &shuffle.Subset{}
	offer := func(index int64) {
		if !slices.ContainsFunc(splits, func(keeps func(int64) bool) bool { return !keeps(index) }) {
			kept.Add(index)
		}
	}
	if len(filters) == 0 {
		for index := range p.Source.Info.Len {
			offer(index)
		}
		return kept, nil
	}
	apply := exec.Compile(p, filters)
	return kept, l.scan(ctx, p.Source.Info.Metadata, func(c *op.Chunk) (bool, error) {
		apply(ctx, c)
		for _, it := range c.Items {
			if it.Err != nil {
				return false, &SampleError{Step: it.FailedStep, Key: it.Key, Err: it.Err}
			}
			if !it.Dropped {
				offer(it.Index)
			}
		}
		return true, nil
	})
}

// scan reads the keys and some fields of all samples, in chunks, for as long as visit asks for more.
func (l *Loader) scan(ctx context.Context, fields []string, visit func(*op.Chunk) (more bool, err error)) error {
	const chunk = 1024
	want := plan.Source{Fields: append([]string{}, fields...)}.Wants
	for first, end := int64(0), l.written.Source.Info.Len; first < end; first += chunk {
		c := &op.Chunk{Items: make([]op.Item, min(chunk, end-first))}
		for i := range c.Items {
			c.Items[i].Index = first + int64(i)
		}
		if err := cmp.Or(ctx.Err(), l.dataset.Read(ctx, c, want)); err != nil {
			return err
		}
		if more, err := visit(c); !more {
			return err
		}
	}
	return nil
}
