package profile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// These runs find a step that acts on one sample in ten 997 times in 1,000. Slow steps get only two
// rounds, since they hold up the first batch.
const (
	checkedSamples = 16
	checkedRuns    = 80
	checkPatience  = 2 * time.Second
)

// outcome holds a hash of a sample after the source and after each step that it got through.
type outcome struct {
	key    string
	hashes []uint64
}

// CheckDeterminism runs the plan's first n steps on the same samples under several seeds, and names the
// first step whose results differ. Samples that fail are left for the run to report, unless they pass a time
// limit twice: to wait for that with each of them, and then again in the run, would take many times the limit.
func (s Sampler) CheckDeterminism(ctx context.Context, p *plan.Plan, n int) error {
	order := s.Order.Unshuffled()
	at, start := order.Pass(0), time.Now()
	refs := make([]feed.Ref, min(order.Len(), checkedSamples))
	for i := range refs {
		refs[i].Pick, _ = at(int64(i))
	}
	first := make([]outcome, len(refs))
	for round := 0; len(refs) > 0 && round*len(refs) < checkedRuns; round++ {
		if round >= 2 && time.Since(start) > checkPatience {
			break
		}
		tracer := exec.Tracer{CPU: s.CPU, Budget: s.Budget, Seed: uint64(round), Program: exec.Program{Plan: p, Dataset: s.Dataset}}
		outcomes, err := traceOutcomes(ctx, tracer, refs, n)
		if err != nil {
			return err
		}
		if round == 0 {
			first = outcomes
		}
		for i, o := range outcomes {
			if step := o.firstDifference(first[i]); step > 0 {
				return p.Steps[step-1].Written.Wrap(fmt.Errorf("it is declared deterministic, but gave two different results for %s, "+
					"and a cache would keep one of them for every epoch. If the step is random, remove `deterministic` from it", o.key))
			}
		}
	}
	return nil
}

// traceOutcomes traces the samples, and does so again if one of them passes a time limit.
func traceOutcomes(ctx context.Context, tracer exec.Tracer, refs []feed.Ref, n int) ([]outcome, error) {
	all := make([]outcome, len(refs))
	late := -1
	var once sync.Once
	visit := func(i int, items []op.Item) {
		if all[i].add(items); slices.ContainsFunc(items, func(it op.Item) bool { return timedOut(it.Err) }) {
			once.Do(func() { late = i })
		}
	}
	err := traceAll(ctx, tracer, refs, n, timedOut, visit)
	if late < 0 || ctx.Err() != nil {
		return all, err
	}
	if err := traceAll(ctx, tracer, refs[late:late+1], n, timedOut, func(int, []op.Item) {}); err != nil {
		if again, ok := errors.AsType[*exec.SampleError](err); ok {
			again.FailedAgain()
		}
		return nil, err
	}
	clear(all)
	return all, traceAll(ctx, tracer, refs, n, func(error) bool { return false }, visit)
}

// timedOut reports whether a plugin has passed its time limit.
func timedOut(err error) bool {
	_, ok := errors.AsType[interface {
		error
		TimeLimit()
	}](err)
	return ok
}

func (o *outcome) add(items []op.Item) {
	if slices.ContainsFunc(items, func(it op.Item) bool { return it.Err != nil }) {
		return
	}
	var sum uint64
	for _, it := range items {
		o.key = it.Key
		if it.Dropped {
			continue
		}
		for _, f := range it.Fields { // A sum, since the order of fields means nothing.
			sum += xxhash.Sum64(record.Marshal(record.Sample{Fields: []record.Field{f}}))
		}
	}
	o.hashes = append(o.hashes, sum)
}

// firstDifference is the number of the first step after which both differ, with 0 for the source, or -1.
func (o outcome) firstDifference(other outcome) int {
	for step := range min(len(o.hashes), len(other.hashes)) {
		if o.hashes[step] != other.hashes[step] {
			return step
		}
	}
	return -1
}
