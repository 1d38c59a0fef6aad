package profile

import (
	"context"

	"golang.org/x/sync/errgroup"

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
		var group errgroup.Group
		at := s.Order.Pass(0)
		for position := range min(s.Order.Len(), Samples) {
			pick, _ := at(position)
			ref := feed.Ref{Pick: pick}
			group.Go(func() error { return trace(ctx, tracer, ref, n) })
		}
		if err := group.Wait(); err == nil || attempt == attempts || ctx.Err() != nil {
			return recorder.Profile(), err
		}
	}
}

// trace fails on a fault that another run might not meet, since that would change the sizes.
func trace(ctx context.Context, tracer exec.Tracer, ref feed.Ref, n int) (fault error) {
	err := tracer.Trace(ctx, ref, n, func(_ string, items []op.Item) {
		for _, it := range items {
			if op.IsTransient(it.Err) || op.IsFatal(it.Err) {
				fault = &exec.SampleError{Step: it.FailedStep, Key: it.Key, Err: it.Err}
			}
		}
	})
	if err != nil {
		return err
	}
	return fault
}
