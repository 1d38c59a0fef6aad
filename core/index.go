package core

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/internal/choose"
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
	var filters, splits []*plan.Node
	var draw *plan.Node
	drawFrom := order.Info.Len
	for i, n := range p.Order {
		count := int64(n.Params.Int("count"))
		switch {
		case n.Kind() == op.Filter:
			filters = append(filters, n)
		case n.Is(plan.Split):
			splits = append(splits, n)
		case n.Draws():
			if drawFrom, err = l.checkDraw(n, order); err != nil {
				return order, n.Written.Wrap(err)
			}
			draw = n
			fallthrough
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
	found, err := l.survey(ctx, filters)
	if err != nil {
		return order, err
	}
	if order.Keep, err = l.subset(found, splits); err != nil || draw == nil {
		return order, err
	}
	return l.withWeights(order, draw, found.columns[draw].(drawable), drawFrom)
}

// subset returns the samples that the filters and the splits keep, or nil for all.
func (l *Loader) subset(found survey, splits []*plan.Node) (*shuffle.Subset, error) {
	samples := l.written.Source.Info.Len
	if found.passed != nil && found.passed.Len() == samples {
		found.passed = nil
	}
	if len(splits) == 0 {
		return found.passed, nil
	}
	passed := func(index int64) bool { return found.passed == nil || found.passed.Has(index) }
	// No filter changes a split, so that its parts never overlap, whatever steps each has.
	inPart := func(int64) bool { return true }
	for _, n := range splits {
		fraction, seed := n.Params.Float("fraction"), uint64(n.Params.Int("seed"))
		validates := shuffle.Split(samples, int64(math.Round(fraction*float64(samples))), seed)
		if classes, stratified := found.columns[n].(*choose.Classes); stratified {
			chosen, err := classes.Stratify(inPart, passed, fraction, seed)
			if err != nil {
				return nil, n.Written.Wrap(err)
			}
			validates = chosen.Has
		}
		earlier, wanted := inPart, n.Params.String("part") == "validation"
		inPart = func(index int64) bool { return earlier(index) && validates(index) == wanted }
	}
	kept := &shuffle.Subset{}
	for index := range samples {
		if passed(index) && inPart(index) {
			kept.Add(index)
		}
	}
	return kept, nil
}

// choosers lists the steps that choose samples by a field.
func choosers(p *plan.Plan) []*plan.Node {
	return slices.DeleteFunc(slices.Clone(p.Order), func(n *plan.Node) bool { return n.ChoosesBy() == "" })
}
