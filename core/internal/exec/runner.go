package exec

import (
	"context"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/internal/cache"
	"github.com/cedar-engine/cedar-engine/core/internal/control"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Output is what some steps have made of a task's inputs. Its numbers, and each Origin, are places among those.
type Output struct {
	// Samples are in the order of their inputs.
	Samples []record.Entry
	// Failed is in rising order, and FirstFailed is an item of its first.
	Failed      []int
	FirstFailed *op.Item
	// Cached inputs have their results in the cache of whoever ran the steps.
	Cached []int
	Spent  control.Task
}

// outputOf lists the inputs that have a failed item, and the live items of the others.
func outputOf(items []op.Item) Output {
	out := Output{Samples: make([]record.Entry, 0, len(items))}
	for i := range items {
		if items[i].Err == nil {
			continue
		}
		if out.FirstFailed == nil {
			out.FirstFailed = &items[i]
		}
		out.Failed = append(out.Failed, items[i].Slot)
	}
	out.Failed = slices.Compact(out.Failed)
	for i := range items {
		if _, failed := slices.BinarySearch(out.Failed, items[i].Slot); !failed && items[i].Live() {
			out.Samples = append(out.Samples, record.Entry{Sample: items[i].Sample, Origin: uint32(items[i].Slot)})
		}
	}
	return out
}

// Steps is a part of a plan that runs for an executor on another machine.
type Steps struct {
	Plan  *plan.Plan
	Nodes []*plan.Node
	// Dataset is nil if the samples are given.
	Dataset op.Dataset
	// Cache, if set, holds what the nodes before CacheAt make. Results is the ResultsFingerprint of that.
	Cache   *cache.View
	CacheAt int
	Results string
	// Prepares says that the cache holds what the node at CacheAt prepares of that.
	Prepares    bool
	SeekIndexes op.SeekIndexes
}

// Runner applies Steps to single tasks, with the code that local workers run.
type Runner struct {
	config  Config
	life    context.Context
	program *program
}

// NewRunner compiles steps. The Config needs only Budget, Pool, CPU and Meters. Life bounds the kernels.
func NewRunner(life context.Context, cfg Config, s Steps) *Runner {
	p := &program{plan: s.Plan, dataset: s.Dataset, cache: s.Cache, seekIndexes: s.SeekIndexes, prepares: s.Prepares, results: s.Results, reading: cfg.Meters.of(op.SourceStep)}
	if s.Dataset != nil {
		p.info = s.Dataset.Info()
	}
	stageBuilder{plan: s.Plan, meters: cfg.Meters}.head(p, s.Nodes, s.CacheAt, false)
	return &Runner{config: cfg, life: life, program: p}
}

// Run computes the samples that refs name, or else the given ones, and returns what encode makes of the output.
// Any number of calls may run at once.
func (r *Runner) Run(ctx context.Context, seed uint64, refs []feed.Ref, given []record.Entry, encode func(Output) ([]byte, error)) ([]byte, error) {
	inputs := make([]input, 0, len(refs)+len(given))
	for _, ref := range refs {
		inputs = append(inputs, input{Ref: ref})
	}
	for i := range given {
		inputs = append(inputs, input{given: &given[i].Sample})
	}
	e := &Executor{Config: r.config, life: r.life}
	e.Seed = seed
	w := e.acquireWorker()
	defer w.arena.Reset()
	w.parcel = &parcel{}
	w.workFor(ctx, nil)
	var out Output
	if !w.produce(ctx, r.program, inputs, func(items []op.Item) { out = outputOf(items) }) {
		return nil, ctx.Err()
	}
	out.Spent = w.spent
	for i, in := range inputs {
		if in.held {
			out.Cached = append(out.Cached, i)
		}
	}
	return encode(out)
}
