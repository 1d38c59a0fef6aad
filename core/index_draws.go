package core

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// drawable is a column that gives each sample a weight.
type drawable interface {
	Sums(kept iter.Seq[int64], count int64) ([]float64, error)
}

// checkDraw refuses a step that draws if it cannot know ahead which samples reach it. The order has the steps
// before it. It returns how many of the kept samples those leave at most.
func (l *Loader) checkDraw(n *plan.Node, order shuffle.Order) (from int64, err error) {
	for _, step := range l.essential.Plan.Steps {
		if step.Kind() == op.Filter && n.Follows(step) {
			return 0, fmt.Errorf("it must know ahead which samples %s keeps. Put that filter after it, or make it one that "+
				"is deterministic, names a field of the source, and comes before any take", step.ID)
		}
	}
	if slices.ContainsFunc(order.Info.Parts, func(p op.Part) bool { return p.Weight != float64(p.Len) }) {
		return 0, errors.New("the mix's weights also say how often samples come; remove them or this step")
	}
	from = order.Info.Len
	for i, step := range order.Steps {
		if step.Take == 0 {
			continue
		}
		if len(order.Info.Parts) > 0 || i > 0 && order.Steps[i-1].Take == 0 {
			return 0, errors.New("after a shuffle, a repeat or a mix, take keeps other samples in each epoch; put the take after this step")
		}
		from = min(from, step.Take)
	}
	return from, nil
}

// withWeights makes the order draw from the first of its samples.
func (l *Loader) withWeights(order shuffle.Order, n *plan.Node, by drawable, first int64) (shuffle.Order, error) {
	if order.Keep != nil {
		first = min(first, order.Keep.Len())
	}
	if first == 0 {
		return shuffle.Order{}, nil
	}
	kept := func(yield func(int64) bool) {
		for index, left := int64(0), first; left > 0; index++ {
			if order.Keep != nil && !order.Keep.Has(index) {
				continue
			}
			if !yield(index) {
				return
			}
			left--
		}
	}
	sums, err := by.Sums(kept, first)
	if err != nil {
		return order, n.Written.Wrap(err)
	}
	l.weights = fmt.Sprintf("%016x", xxhash.Sum64(record.NewTensor(sums).Data))
	order.Weights = shuffle.NewWeights(sums, cmp.Or(int64(n.Params.Int("count")), order.Info.PassLen, first))
	order.Info.Parts = nil
	return order, nil
}
