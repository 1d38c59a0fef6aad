// Package profile measures what steps cost, and keeps the measures.
package profile

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Samples is how many samples a profile rests on.
const Samples = 32

// Recorder measures the source and the unfused steps that run through its wrappers. It can so watch
// a run's own first samples, which holds up no batch and runs no transform on a sample twice.
type Recorder struct {
	// Observed, if set, is called after each call with the number of samples that the step has seen.
	Observed func(step string, samples int)

	mu    sync.Mutex
	steps map[string]*tally
}

// tally has integer sums, so that they do not depend on the order in which samples finish.
type tally struct {
	place                                        op.Place
	calls                                        []call
	in, out                                      int
	bytesIn, bytesOut, sampleBytes, instructions int64
	preparedBytes, draftableBytes                int64
}

type call struct {
	samples int
	elapsed time.Duration
}

// Instrument wraps the kernel of one step.
func (r *Recorder) Instrument(u plan.Unit) op.Kernel {
	step := u.Nodes[0].Step
	return op.KernelFunc(func(ctx context.Context, c *op.Chunk) error {
		return r.measure(ctx, step, c, func() error { return u.Kernel.Run(ctx, c) })
	})
}

// Dataset wraps a source.
func (r *Recorder) Dataset(d op.Dataset) op.Dataset { return dataset{d, r} }

type dataset struct {
	op.Dataset
	recorder *Recorder
}

func (d dataset) Read(ctx context.Context, c *op.Chunk, want func(string) bool) error {
	source := &op.Step{ID: op.SourceStep, Opaque: true}
	return d.recorder.measure(ctx, source, c, func() error { return d.Dataset.Read(ctx, c, want) })
}

func (r *Recorder) measure(ctx context.Context, step *op.Step, c *op.Chunk, run func() error) error {
	seen := tally{instructions: -c.Instructions, preparedBytes: -c.PreparedBytes, draftableBytes: -c.DraftableBytes}
	for it := range c.Live() {
		seen.in++
		seen.bytesIn += usedBytes(step, &it.Sample)
	}
	start := time.Now()
	if err := run(); err != nil || seen.in == 0 {
		return err
	}
	seen.calls = []call{{seen.in, time.Since(start)}}
	seen.instructions += c.Instructions
	seen.preparedBytes += c.PreparedBytes
	seen.draftableBytes += c.DraftableBytes
	for it := range c.Live() {
		if it.Unread != nil { // A cache or a link at this point would get the whole file.
			size, _ := it.Unread.Size(ctx) // The step that opens it reports any fault.
			seen.sampleBytes += size
		}
		results := []record.Sample{it.Sample}
		if step.Kind == op.FlatMap {
			results = it.Children
		}
		for i := range results {
			seen.out++
			seen.bytesOut += usedBytes(step, &results[i])
			seen.sampleBytes += int64(results[i].Size())
		}
	}
	if samples := r.add(step, seen); r.Observed != nil {
		r.Observed(step.ID, samples)
	}
	return nil
}

func usedBytes(step *op.Step, s *record.Sample) (n int64) {
	for _, f := range s.Fields {
		if step.Opaque || slices.Contains(step.Reads, f.Name) || slices.Contains(step.Writes, f.Name) {
			n += int64(f.Value.Size())
		}
	}
	return n
}

func (r *Recorder) add(step *op.Step, seen tally) (samples int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.steps == nil {
		r.steps = map[string]*tally{}
	}
	t := r.steps[step.ID]
	if t == nil {
		t = &tally{place: step.Place}
		r.steps[step.ID] = t
	}
	t.calls = append(t.calls, seen.calls...)
	t.in, t.out = t.in+seen.in, t.out+seen.out
	t.bytesIn += seen.bytesIn
	t.bytesOut += seen.bytesOut
	t.sampleBytes += seen.sampleBytes
	t.instructions += seen.instructions
	t.preparedBytes += seen.preparedBytes
	t.draftableBytes += seen.draftableBytes
	return t.in
}

// Profile returns the measures so far, or nil if the source has not been read.
func (r *Recorder) Profile() plan.Profile {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.steps[op.SourceStep] == nil {
		return nil
	}
	profile := plan.Profile{}
	for id, t := range r.steps {
		in, out := float64(t.in), float64(max(t.out, 1))
		profile[id] = plan.Measure{
			Nanos: t.nanos(id == op.SourceStep), BytesIn: float64(t.bytesIn) / in, BytesOut: float64(t.bytesOut) / out,
			SampleBytes: float64(t.sampleBytes) / out, Selectivity: float64(t.out) / in,
			Instructions: float64(t.instructions) / in, PreparedBytes: float64(t.preparedBytes) / out,
			DraftableBytes: float64(t.draftableBytes) / out,
		}
	}
	return profile
}

// nanos is the mean time per sample. It leaves out the slowest quarter of the calls, where start-up
// and preemption lie, and the price of each call, which large chunks spread thin. Of reads it takes
// only the fastest quarter: slow storage slows them all, and a busy CPU only some.
func (t *tally) nanos(reads bool) float64 {
	perSample := func(c call) float64 { return float64(c.elapsed) / float64(c.samples) }
	calls := slices.SortedFunc(slices.Values(t.calls), func(a, b call) int { return cmp.Compare(perSample(a), perSample(b)) })
	var elapsed, samples float64
	kept := len(calls) - len(calls)/4
	if reads {
		kept = (len(calls) + 3) / 4
	}
	for _, c := range calls[:kept] {
		elapsed += max(float64(c.elapsed)-Crossing(t.place).PerCall, float64(c.elapsed)/4)
		samples += float64(c.samples)
	}
	return elapsed / samples
}
