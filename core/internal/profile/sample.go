package profile

import (
	"context"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// Sampler measures a plan outside any run. It takes the first unshuffled samples under a fixed seed,
// so everything in its profiles but the times is the same on every run, rank and machine.
type Sampler struct {
	Dataset op.Dataset
	Order   shuffle.Order
	CPU     exec.CPU
	Budget  *memory.Budget
	// Counting makes instruction counts repeatable, and times meaningless.
	Counting bool
}

// Measure profiles the source and the plan's first n steps. Samples that fail count as far as they got.
func (s Sampler) Measure(ctx context.Context, p *plan.Plan, n int) (plan.Profile, error) {
	const attempts = 2
	s.Order = s.Order.Unshuffled()
	for attempt := 1; ; attempt++ {
		var recorder Recorder
		tracer := exec.Tracer{CPU: s.CPU, Budget: s.Budget, Counting: s.Counting, Program: exec.Program{Plan: p, Dataset: recorder.Dataset(s.Dataset), Instrument: recorder.Instrument}}
		at := s.Order.Pass(0)
		refs := make([]feed.Ref, min(s.Order.Len(), Samples))
		for i := range refs {
			refs[i].Pick, _ = at(int64(i))
		}
		// A fault that another run might not meet would change the sizes.
		mayPass := func(err error) bool { return op.IsTransient(err) || op.IsFatal(err) }
		if err := traceAll(ctx, tracer, refs, n, mayPass, func(int, []op.Item) {}); err == nil || attempt == attempts || ctx.Err() != nil {
			return recorder.Profile(), err
		}
	}
}

// traceAll traces samples side by side, and stops them all at the first error that is a fault.
func traceAll(ctx context.Context, tracer exec.Tracer, refs []feed.Ref, n int, isFault func(error) bool, visit func(sample int, items []op.Item)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var tracing sync.WaitGroup
	for i, ref := range refs {
		tracing.Go(func() {
			// It fails only if the context has ended.
			_ = tracer.Trace(ctx, ref, n, func(_ string, items []op.Item) {
				for _, it := range items {
					if it.Err != nil && isFault(it.Err) {
						stop(&exec.SampleError{Step: it.FailedStep, Key: it.Key, Err: it.Err})
					}
				}
				visit(i, items)
			})
		})
	}
	tracing.Wait()
	return context.Cause(ctx)
}
