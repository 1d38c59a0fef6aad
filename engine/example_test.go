package engine_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/engine"
)

func mustOpen(text string, options engine.Options, extra ...op.Provider) *engine.Loader {
	doc, err := engine.Parse([]byte(text), "testdata/pipeline.yaml")
	if err != nil {
		log.Fatal(err)
	}
	loader, err := engine.Open(context.Background(), doc, options, extra...)
	if err != nil {
		log.Fatal(err)
	}
	return loader
}

const shapes = `
source:
  image_folder: {path: shapes}
steps:
  - image.decode
  - image.random_resized_crop: {size: 8}
  - image.to_float
  - image.channels_first
  - batch: {size: 2}
`

func Example() {
	ctx := context.Background()
	doc, err := engine.Parse([]byte(shapes), "testdata/pipeline.yaml")
	if err != nil {
		log.Fatal(err)
	}
	loader, err := engine.Open(ctx, doc, engine.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer loader.Close()

	for {
		batch, err := loader.Next(ctx)
		if errors.Is(err, io.EOF) { // The epoch is over. The next call would start another.
			break
		} else if err != nil {
			log.Fatal(err)
		}
		fmt.Println(batch.Get("image").Type(), record.Elements[int64](*batch.Get("label")))
		batch.Release()
	}
	// Output:
	// f32[2,3,8,8] [0 0]
	// f32[1,3,8,8] [1]
}

// A new loader goes on from where another one stopped.
func Example_checkpoint() {
	first, second := mustOpen(shapes, engine.Options{}), mustOpen(shapes, engine.Options{Workers: 7})
	defer first.Close()
	defer second.Close()
	if _, err := first.Next(context.Background()); err != nil {
		log.Fatal(err)
	}

	state, err := first.Checkpoint()
	if err != nil {
		log.Fatal(err)
	}
	if err := second.Restore(state, true); err != nil {
		log.Fatal(err)
	}
	fmt.Println(second.Position())
	// Output: 0 1
}

// An operator in Go uses the same contract as the built-ins.
func Example_operator() {
	spec := op.Spec{
		Name: "smooth_label", Kind: op.Map, Traits: op.Traits{Deterministic: true},
		Params: []op.Param{{Name: "by", Type: op.Float, Default: 0.1}},
		Reads:  []op.Port{{Field: "label", Type: record.TensorType(record.Int64, record.NoRole)}},
		Writes: []op.Port{{Field: "label", Type: record.TensorType(record.Float64, record.NoRole)}},
	}
	smooth := op.Operator{Spec: spec, Code: "1", Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := op.NewStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		field, by := step.Reads[0], cfg.Params.Float("by")
		step.Kernel = op.Each(cfg.ID, func(_ *op.Chunk, sample *op.Item) error {
			label := float64(record.Elements[int64](*sample.Get(field))[0])
			sample.Set(field, record.NewScalar(label*(1-by)+by/2))
			return nil
		})
		return step, nil
	}}

	loader := mustOpen("source: {image_folder: shapes}\nsteps: [{smooth_label: {by: 0.5}}, {batch: 3}]",
		engine.Options{}, op.Provider{Operators: []op.Operator{smooth}})
	defer loader.Close()
	batch, err := loader.Next(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(record.Elements[float64](*batch.Get("label")))
	// Output: [0.25 0.25 0.75]
}

// pointwiseLast lets a pointwise step that makes its field larger wait for the steps on other fields,
// so that samples stay small for longer.
type pointwiseLast struct{}

func (pointwiseLast) Name() string { return "pointwise_last" }

func (pointwiseLast) Apply(p *plan.Plan, facts plan.Facts) (plan.Decision, error) {
	var moved []string
	for i := 1; i < len(p.Steps); i++ {
		a, b := p.Steps[i-1], p.Steps[i]
		grows := facts.Profile[a.ID].BytesOut > facts.Profile[a.ID].BytesIn
		unrelated := len(a.Step.Writes) == 1 && len(b.Step.Reads) == 1 && len(b.Step.Writes) == 1 && !b.Step.Opaque &&
			b.Step.Reads[0] == b.Step.Writes[0] && b.Step.Reads[0] != a.Step.Writes[0] && len(a.Step.Reads) == 1
		if a.Step.Pointwise && grows && b.OneToOne() && unrelated {
			p.Steps[i-1], p.Steps[i] = b, a
			moved = append(moved, a.ID+" runs after "+b.ID)
		}
	}
	return plan.Decision{Applied: len(moved) > 0, Reason: strings.Join(moved, "; ")}, nil
}

// A rule of one's own joins the optimizer, and its reason shows in the explanation.
func Example_rule() {
	loader := mustOpen("source: {image_folder: shapes}\nsteps: [image.decode, image.to_float, {cast: int32, field: label}]",
		engine.Options{Rules: []plan.Rule{pointwiseLast{}}})
	defer loader.Close()
	explanation, err := loader.Explain(context.Background(), false)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(explanation.Rules[0].Rule+":", explanation.Rules[0].Reason)
	// Output: pointwise_last: image.to_float runs after cast
}
