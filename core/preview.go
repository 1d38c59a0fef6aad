package core

import (
	"context"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// PreviewOptions choose the sample with a Key, or else the first Count of an epoch.
type PreviewOptions struct {
	Key   string
	Epoch int64
	Count int
}

// Trace is one sample's way from the source to the batch.
type Trace struct {
	Key   string
	Steps []TraceStep
}

// TraceStep is what is left of a sample after the source or a step: none if it was dropped or failed,
// and several after a flat-map.
type TraceStep struct {
	ID      string
	Samples []record.Sample
	Err     error
	// Spell, if set, returns the text of the samples' token ids.
	Spell func(ids []int64) string
}

// Preview shows samples after each step, with the values that they have in a run. It does not move the loader.
func (l *Loader) Preview(ctx context.Context, o PreviewOptions) ([]Trace, error) {
	ctx, ordered, leave, err := l.enterOrdered(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	if o.Epoch < 0 {
		return nil, usage("the epoch cannot be negative")
	}
	choose := l.choose
	if l.streamed() {
		choose = l.chooseStreamed
	}
	dataset, picks, err := choose(ctx, o)
	if err != nil {
		return nil, err
	}
	tracer := exec.Tracer{Program: exec.Program{Plan: ordered.Plan, Dataset: dataset}, Seed: l.setup.seed, CPU: l.cpu}
	traces := make([]Trace, len(picks))
	for i, pick := range picks {
		if err := tracer.Trace(ctx, feed.Ref{Pick: pick, Pass: o.Epoch}, len(ordered.Plan.Steps), traces[i].add); err != nil {
			return nil, err
		}
		traces[i].addSpelling(ordered.Plan.Steps)
	}
	return traces, nil
}

// addSpelling gives each step the spelling of the latest tokenizer. It stops where samples are joined.
func (t *Trace) addSpelling(nodes []*plan.Node) {
	for i := 1; i < len(t.Steps) && nodes[i-1].Kind() != op.Stream; i++ {
		t.Steps[i].Spell = nodes[i-1].Step.Spell
		if t.Steps[i].Spell == nil {
			t.Steps[i].Spell = t.Steps[i-1].Spell
		}
	}
}

func (t *Trace) add(id string, items []op.Item) {
	if id == op.SourceStep {
		t.Key = items[0].Key
	}
	step := TraceStep{ID: id}
	for _, it := range items {
		if it.Live() {
			step.Samples = append(step.Samples, shown(it))
		} else if step.Err == nil && !slices.ContainsFunc(t.Steps, func(s TraceStep) bool { return s.ID == it.FailedStep }) {
			step.Err = it.Err
		}
	}
	t.Steps = append(t.Steps, step)
}

// shown copies an item's sample. A file that is left unread would seem to be empty, so a remark takes its place.
func shown(it op.Item) record.Sample {
	s := it.Clone()
	if it.Unread != nil {
		s.Set(it.Unread.Field(), record.NewString("(a file that is read in parts)"))
	}
	return s
}

func (l *Loader) choose(ctx context.Context, o PreviewOptions) (_ op.Dataset, picks []shuffle.Pick, err error) {
	if o.Key == "" {
		at := l.orderOf(l.reading, l.layout).Pass(o.Epoch)
		for position := range min(int64(max(o.Count, 1)), l.order.Len()) {
			pick, _ := at(position)
			picks = append(picks, pick)
		}
		return l.reader(), picks, nil
	}
	var example string
	err = l.scan(ctx, nil, func(c *op.Chunk) (bool, error) {
		if i := slices.IndexFunc(c.Items, func(it op.Item) bool { return it.Key == o.Key }); i >= 0 {
			picks = []shuffle.Pick{{Index: c.Items[i].Index}}
		}
		example = c.Items[0].Key
		return picks == nil, nil
	})
	if err == nil && picks == nil {
		err = noSuchKey(o.Key, example)
	}
	return l.reader(), picks, err
}

func noSuchKey(key, example string) error {
	return usage("no sample has the key %q; keys look like %q", key, example)
}
