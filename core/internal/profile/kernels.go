package profile

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/internal/stages"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// Tails maps each step of a fused built-in kernel, but its last, to the steps from there to the kernel's end.
// Other providers' fusion saves only crossings, which a profile leaves out anyway.
type Tails map[string][]*plan.Node

// UnmeasuredTails lists those of a plan's tails that the profile has no time for.
func UnmeasuredTails(p *plan.Plan, profile plan.Profile) Tails {
	tails := Tails{}
	first, end := stages.Movable(p)
	for _, u := range p.Units(p.Steps[first:end]) {
		for i, n := range u.Nodes[:len(u.Nodes)-1] {
			if m, reached := profile[n.ID]; reached && m.FusedNanos == 0 && !n.Step.Foreign() {
				tails[n.ID] = u.Nodes[i:]
			}
		}
	}
	return tails
}

// MeasureTails returns the profile with the times of tails added. What a kernel costs when it is cut
// cannot be told from its steps: converting, normalizing and transposing together cost less than any one alone.
func (s Sampler) MeasureTails(ctx context.Context, p *plan.Plan, tails Tails, profile plan.Profile) plan.Profile {
	const samples = 4
	steps := 0
	for i, n := range p.Steps {
		if tails[n.ID] != nil {
			steps = i
		}
	}
	order, times := s.Order.Unshuffled(), map[string][]time.Duration{}
	tracer := exec.Tracer{CPU: s.CPU, Program: exec.Program{Plan: p, Dataset: s.Dataset}}
	arena := &memory.Arena{Pool: &memory.Pool{MaxIdle: 1 << 30}, Budget: &memory.Budget{Limit: math.MaxInt64}}
	for position := range min(order.Len(), samples) {
		next := 0
		// A sample that fails, or the end of the context, only leaves fewer times.
		pick, _ := order.Pass(0)(position)
		_ = tracer.Trace(ctx, feed.Ref{Pick: pick}, steps, func(_ string, items []op.Item) {
			id := p.Steps[next].ID
			if next++; tails[id] != nil && len(items) > 0 && items[0].Live() {
				times[id] = append(times[id], timeTail(ctx, arena, p, tails[id], &items[0]))
			}
		})
	}
	profile = maps.Clone(profile)
	for id, seen := range times {
		m := profile[id]
		slices.Sort(seen)
		m.FusedNanos = max(float64(seen[len(seen)/2]), 1)
		profile[id] = m
	}
	return profile
}

// timeTail takes the better of two runs, since the first may have to fault its memory in.
func timeTail(ctx context.Context, arena *memory.Arena, p *plan.Plan, nodes []*plan.Node, it *op.Item) time.Duration {
	run := exec.Compile(p, nodes)
	once := func() time.Duration {
		defer arena.Reset()
		start := time.Now()
		run(ctx, &op.Chunk{Items: []op.Item{{Sample: it.Share(), Unread: it.Unread}}, Memory: memory.Unbatched{Arena: arena}})
		return time.Since(start)
	}
	return min(once(), once())
}
