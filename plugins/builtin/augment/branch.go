package augment

import (
	"context"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
)

var randomApplySpec = op.Spec{
	Name: "random_apply", Kind: op.Composite,
	Doc: "Applies all of its steps to some samples, and none to the others.",
	Params: []op.Param{
		stepsParam("The steps, which run in order."),
		chanceParam(0.5, "The probability that a sample gets the steps."),
	},
}

func bindRandomApply(cfg op.Config) (*op.Step, error) {
	step, err := newComposite(randomApplySpec, cfg)
	if err != nil {
		return nil, err
	}
	child, err := adopt(step, cfg, 0, cfg.Children)
	if err != nil {
		return nil, err
	}
	p := cfg.Params.Float("p")
	const almostFree = 1e-3 // A cost of zero would count as one.
	unchanged := &op.Step{Out: cfg.In, Chains: true, Traits: op.Traits{Pointwise: true, Crops: true, Cost: almostFree}}
	return branchOut(step, cfg, []branch{{child, p}, {unchanged, 1 - p}})
}

var randomChoiceSpec = op.Spec{
	Name: "random_choice", Kind: op.Composite,
	Doc: "Applies one of its steps, picked at random for each sample.",
	Params: []op.Param{
		stepsParam("The steps to pick from. To make several steps one choice, put them in a random_apply with p: 1."),
		{Name: "p", Type: op.Floats, Min: new(0.0), Doc: "A weight for each step. By default all are equally likely."},
	},
}

func bindRandomChoice(cfg op.Config) (*op.Step, error) {
	step, err := newComposite(randomChoiceSpec, cfg)
	if err != nil {
		return nil, err
	}
	weights := slices.Repeat([]float64{1}, cfg.Children)
	if cfg.Params.Has("p") {
		weights = cfg.Params.Floats("p")
	}
	if len(weights) != cfg.Children {
		return nil, op.BadParam("p", "must have one weight for each of the %d steps, but has %d", cfg.Children, len(weights))
	}
	total := 0.0
	for _, w := range weights {
		total += w
	}
	if total == 0 || math.IsInf(total, 0) {
		return nil, op.BadParam("p", "must add up to a positive number")
	}
	branches := make([]branch, cfg.Children)
	for i := range branches {
		branches[i].chance = weights[i] / total
		if branches[i].Step, err = adopt(step, cfg, i, i+1); err != nil {
			return nil, err
		}
	}
	return branchOut(step, cfg, branches)
}

// branch is one way that a sample may go. With no Kernel it leaves the sample as it is.
type branch struct {
	*op.Step
	chance float64
}

// branchOut completes a step that sends each sample down one of the branches.
func branchOut(step *op.Step, cfg op.Config, branches []branch) (*op.Step, error) {
	branches = slices.DeleteFunc(branches, func(b branch) bool { return b.chance == 0 })
	step.Out = branches[0].Out
	step.Traits = op.Traits{Deterministic: len(branches) == 1 && branches[0].Deterministic, Pointwise: true, Crops: true}
	for _, b := range branches {
		var err error
		if step.Out, err = eitherSchema(step.Out, b.Out); err != nil {
			return nil, err
		}
		step.Writes = union(step.Writes, b.Writes)
		step.Pointwise, step.Crops = step.Pointwise && b.Pointwise, step.Crops && b.Crops
		step.Cost += float64(b.chance * b.Cost)
	}
	// What one branch overwrites another may pass on, so it is needed even if none looks at it.
	for _, name := range step.Writes {
		if _, exists := cfg.In.Fields[name]; exists {
			step.Reads = union(step.Reads, []string{name})
		}
	}
	step.Kernel = &branching{op.Salt(cfg.ID), branches}
	if !slices.ContainsFunc(branches, func(b branch) bool { return !b.Chains }) {
		picture.Chain(step, cfg)
	}
	return step, nil
}

type branching struct {
	salt     uint64
	branches []branch
}

func (k *branching) pick(it *op.Item) int {
	rng := op.NewRand(it.Seed, k.salt)
	x, last := rng.Float64(), len(k.branches)-1
	for i, b := range k.branches[:last] {
		if x -= b.chance; x < 0 {
			return i
		}
	}
	return last
}

// Run calls each branch once, on all of its samples, because a call may cross into a plugin.
func (k *branching) Run(ctx context.Context, c *op.Chunk) error {
	picked := make([][]*op.Item, len(k.branches))
	for it := range c.Live() {
		i := k.pick(it)
		picked[i] = append(picked[i], it)
	}
	for i, b := range k.branches {
		if b.Kernel == nil || len(picked[i]) == 0 {
			continue
		}
		items := make([]op.Item, len(picked[i]))
		for j, it := range picked[i] {
			items[j] = *it
		}
		if err := runInner(ctx, b.Step, c, items); err != nil {
			return err
		}
		for j, it := range picked[i] {
			*it = items[j]
		}
	}
	return nil
}
