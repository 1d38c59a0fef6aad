package core

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/optimize"
	"github.com/cedar-engine/cedar-engine/core/internal/profile"
	"github.com/cedar-engine/cedar-engine/core/internal/stages"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// Explanation says what the optimizer chose, and why.
type Explanation struct {
	// SamplesPerSecond is measured if Analyzed, and else estimated from the unfused steps. Both leave out the cache.
	SamplesPerSecond float64 `json:"samples_per_second"`
	Analyzed         bool    `json:"analyzed"`
	Bottleneck       string  `json:"bottleneck"`
	BottleneckShare  float64 `json:"bottleneck_share"`

	Workers      int   `json:"workers"`
	MemoryBudget int64 `json:"memory_budget"`
	Samples      int64 `json:"samples"`
	// Shards is set if the source is streamed. Samples is then an estimate, or 0.
	Shards int `json:"streamed_shards,omitempty"`

	Written    []string        `json:"written"`
	Steps      []ExplainedStep `json:"steps"`
	CacheAfter string          `json:"cache_after,omitempty"`
	Rules      []plan.Decision `json:"rules"`
	Hints      []string        `json:"hints,omitempty"`
}

// ExplainedStep is one step of the chosen plan. Times are for each sample of the source.
type ExplainedStep struct {
	ID    string `json:"id"`
	Stage int    `json:"stage"`
	// Kernel is the same for steps that run fused, and 0 for those that are not kernels.
	Kernel    int     `json:"kernel"`
	Note      string  `json:"note,omitempty"`
	RunsIn    string  `json:"runs_in"`
	Output    string  `json:"output"`
	Estimated float64 `json:"estimated_nanos"`
	// Remote says that remote workers share in the step.
	Remote bool `json:"remote,omitempty"`
	// Measured is set on the first step of each kernel, and covers all of that kernel.
	Measured float64 `json:"measured_nanos,omitempty"`

	meter string
}

// Explain describes the plan. It profiles a few samples unless their costs are stored. With analyze it
// profiles them anew, and also runs the plan for about a second. It does not move the loader.
func (l *Loader) Explain(ctx context.Context, analyze bool) (*Explanation, error) {
	ctx, leave, err := l.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	chosen, measured, err := l.measuredPlan(ctx, analyze)
	if err != nil {
		return nil, err
	}
	e := l.describe(chosen, measured)
	if l.setup.optimizes("offload") {
		l.explainOffload(ctx, chosen.Plan, measured, e)
	}
	if analyze {
		err = l.analyze(ctx, chosen.Plan, e)
	}
	return e, err
}

// Running describes the plan in use, or is nil before the first Next. It measures nothing, and never waits.
// Its estimates are 0 until the steps have been profiled, and it leaves out what remote workers do.
func (l *Loader) Running() *Explanation {
	if describe := l.running.Load(); describe != nil {
		return (*describe)()
	}
	return nil
}

func (l *Loader) describe(chosen optimize.Outcome, measured plan.Profile) *Explanation {
	p, points := chosen.Plan, profile.Points(chosen.Plan, measured)
	e := &Explanation{
		Workers: l.setup.Workers(), MemoryBudget: l.setup.budget.Limit, Samples: l.order.Len(), CacheAfter: p.CacheAfter,
		Steps: explainSteps(p, points), Rules: slices.Concat(chosen.Decisions, l.runtimeDecisions()), Shards: p.Source.Info.Shards,
	}
	if l.streamed() {
		e.Samples = l.streamedSamples()
	}
	for _, s := range l.steps() {
		if s.ID != "batch" || p.Batch.Size > 0 {
			e.Written = append(e.Written, s.ID)
		}
	}
	if measured != nil {
		total := max(points[len(points)-1].Total, 1)
		slowest := slices.MaxFunc(e.Steps, func(a, b ExplainedStep) int { return int(a.Estimated - b.Estimated) })
		e.Bottleneck, e.BottleneckShare = slowest.ID, slowest.Estimated/total
		e.SamplesPerSecond, e.Hints = 1e9*float64(l.setup.Workers())/total, optimize.Hints(p, measured, total)
		e.Hints = append(e.Hints, optimize.DraftHints(p, measured, total)...)
	}
	e.Hints = append(e.Hints, p.Source.Info.Hints...)
	return e
}

// measuredPlan is the physical plan with costs known, as a run has it after its first samples.
func (l *Loader) measuredPlan(ctx context.Context, anew bool) (optimize.Outcome, plan.Profile, error) {
	ordered, err := l.decideOrder(ctx)
	if err != nil {
		return ordered, nil, err
	}
	l.prepareCache()
	key := l.profileKey(ordered.Plan)
	measured := profiles().Load(key)
	if measured == nil || anew {
		guessed, err := l.physical(ordered, nil)
		if err != nil {
			return ordered, nil, err
		}
		if measured, err = l.measure(ctx, guessed.Plan, len(guessed.Plan.Steps), false); err != nil {
			return ordered, nil, err
		}
		profiles().Save(key, measured)
	}
	chosen, err := l.physical(ordered, measured)
	if err != nil {
		return chosen, nil, err
	}
	return chosen, l.withTails(ctx, l.config(), key, chosen.Plan, measured), nil
}

func explainSteps(p *plan.Plan, points []profile.Point) []ExplainedStep {
	source := ExplainedStep{ID: p.Source.Written.Op, Stage: 1, RunsIn: string(op.Builtin), Estimated: points[0].Nanos, meter: op.SourceStep}
	if source.Output = fmt.Sprintf("%d fields", len(p.Source.Info.Schema.Fields)); len(p.Steps) > 0 && len(p.Steps[0].Step.Reads) > 0 {
		t, _ := p.Steps[0].In.Lookup(p.Steps[0].Step.Reads[0])
		source.Output = t.String()
	}
	if p.Source.Info.Computes {
		source.RunsIn = string(op.Subprocess)
	} else if p.Source.Source.Spec.Extensions != nil { // Only a Wasm plugin's sources have those, and they declare no fields.
		source.RunsIn, source.Output = string(op.Wasm), "any"
	}
	steps := []ExplainedStep{source}
	for _, n := range p.Order {
		steps = append(steps, ExplainedStep{ID: n.ID, Stage: 1, RunsIn: "index"})
	}
	stage, kernel := 0, 0
	add := func(nodes []*plan.Node) {
		if len(nodes) > 0 {
			stage++
		}
		for _, u := range p.Units(nodes) {
			kernel++
			for i, n := range u.Nodes {
				step := ExplainedStep{ID: n.ID, Stage: stage, Kernel: kernel, Note: u.Notes[n.ID], RunsIn: string(n.Step.Place), Output: n.Result()}
				if at := slices.Index(p.Steps, n); at >= 0 {
					step.Estimated = points[at+1].Nanos
				}
				if i == 0 {
					step.meter = u.Name()
				}
				steps = append(steps, step)
			}
		}
	}
	front, serial, back := stages.Cut(p)
	if add(front); !p.OneToOne() {
		stage = 1
	}
	add(serial)
	add(back)
	if stage = max(stage, 1); p.Batch.Size > 0 {
		steps = append(steps, ExplainedStep{ID: "batch", Stage: stage, RunsIn: string(op.Builtin), Output: fmt.Sprint(p.Batch.Size, " samples"), meter: "batch"})
	}
	add(p.BatchSteps)
	return steps
}

// runtimeDecisions covers the optimizations that are settings of the executor, and not rewrites.
func (l *Loader) runtimeDecisions() []plan.Decision {
	var decisions []plan.Decision
	for _, name := range optimizations {
		d := plan.Decision{Rule: name}
		switch {
		case !l.setup.optimizes(name):
			d.Reason = "turned off"
		case name == "prefetch":
			d.Applied, d.Reason = true, "one batch ahead, and more when the trainer would wait while workers idle"
		default:
			continue
		}
		decisions = append(decisions, d)
	}
	return decisions
}

// analyze runs the plan, without its cache, on an executor of its own. The first batch only warms up.
func (l *Loader) analyze(ctx context.Context, p *plan.Plan, e *Explanation) error {
	const duration = time.Second
	cfg := l.config()
	cfg.Meters, cfg.Epochs, cfg.MaxSkipFraction = &exec.Meters{}, 0, 1
	executor := exec.New(cfg, exec.Program{Plan: p, Dataset: l.reader()}, exec.Position{})
	defer executor.Close()
	var start time.Time
	var warm exec.Reading
	for batches, ends := 0, 0; batches < 3 || time.Since(start) < duration; {
		b, err := executor.Next(ctx)
		if errors.Is(err, io.EOF) {
			if ends++; batches == 0 && ends > 1 {
				return nil // The epochs are empty.
			}
			continue
		} else if err != nil {
			return err
		}
		b.Release()
		if batches++; batches == 1 {
			start, warm = time.Now(), cfg.Meters.Read()
		}
	}
	e.measure(warm, cfg.Meters.Read(), time.Since(start))
	return nil
}

func (e *Explanation) measure(before, after exec.Reading, elapsed time.Duration) {
	work := map[string]exec.UnitReading{}
	for _, u := range after.Units {
		work[u.Name] = u
	}
	for _, u := range before.Units {
		if now := work[u.Name]; now.Samples > u.Samples {
			work[u.Name] = exec.UnitReading{Samples: now.Samples - u.Samples, Busy: now.Busy - u.Busy}
		}
	}
	var total, largest float64
	for i := range e.Steps {
		step := &e.Steps[i]
		step.Measured = float64(work[step.meter].Busy) / float64(max(work[op.SourceStep].Samples, 1))
		if total += step.Measured; step.Measured > largest {
			largest, e.Bottleneck = step.Measured, step.ID
			if step.meter != step.ID && step.Kernel > 0 {
				e.Bottleneck = "the kernel that starts at " + step.ID
			}
		}
	}
	e.Analyzed, e.BottleneckShare = true, largest/max(total, 1)
	e.SamplesPerSecond = float64(after.Samples-before.Samples) / elapsed.Seconds()
}
