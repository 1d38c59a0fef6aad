package targets

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// UserStep is a step of a plugin or a Python callable, which the engine cannot see into.
type UserStep struct {
	Step *op.Step
	// Kernel runs the step alone.
	Kernel op.Kernel
	// KeepsBoxes is the user's word that boxes and keypoints fit the image at its new size.
	KeepsBoxes bool
	// Mirrors are the left-right pairs of the keypoints that reach the step.
	Mirrors record.Mirrors
}

// Watch returns a kernel for consecutive steps that marks the targets which they part from their image.
// Fused runs all the steps. It serves only samples without targets, since the marks depend on what each
// step does by itself, and must be the same in every plan.
func Watch(fused op.Kernel, steps []UserStep) op.Kernel {
	return &watcher{fused: fused, steps: steps}
}

type watcher struct {
	fused op.Kernel
	steps []UserStep
	// makesTargets is set once the fused steps have given targets to samples that had none.
	makesTargets atomic.Bool
}

// Run implements op.Kernel.
func (w *watcher) Run(ctx context.Context, c *op.Chunk) error {
	if w.makesTargets.Load() || anyAnnotated(c) {
		return w.runEach(ctx, c)
	}
	// Wasm writes over its input, so its steps cannot run twice.
	if len(w.steps) == 1 || w.steps[0].Step.Place == op.Wasm {
		return w.runFused(ctx, c)
	}
	given := slices.Clone(c.Items)
	for i := range given {
		given[i].Fields = slices.Clone(given[i].Fields)
	}
	if err := w.runFused(ctx, c); err != nil || !anyAnnotated(c) {
		return err
	}
	w.makesTargets.Store(true)
	copy(c.Items, given)
	return w.runEach(ctx, c)
}

func (w *watcher) runFused(ctx context.Context, c *op.Chunk) error {
	err := w.fused.Run(ctx, c)
	if w.steps[0].Step.Place != op.Wasm {
		for it := range c.Live() {
			eachResult(it, func(s *record.Sample) { s.Delete(MovedField) })
		}
	}
	return err
}

func (w *watcher) runEach(ctx context.Context, c *op.Chunk) error {
	before := make([]snapshot, len(c.Items))
	for _, step := range w.steps {
		for i := range c.Items {
			if it := &c.Items[i]; it.Live() && step.Step.Kind != op.Filter {
				before[i] = takeSnapshot(&it.Sample)
				before[i].contents = step.contents(&it.Sample)
			}
		}
		if err := step.Kernel.Run(ctx, c); err != nil {
			return err
		}
		for i := range c.Items {
			if it := &c.Items[i]; it.Live() && step.Step.Kind != op.Filter {
				eachResult(it, func(s *record.Sample) {
					if err := step.swapMirrored(c, s); err != nil {
						it.Fail(step.Step.ID, err)
					}
					step.mark(&before[i], s)
				})
			}
		}
	}
	return nil
}

func eachResult(it *op.Item, visit func(*record.Sample)) {
	if it.Children == nil {
		visit(&it.Sample)
	}
	for i := range it.Children {
		visit(&it.Children[i])
	}
}

func anyAnnotated(c *op.Chunk) bool {
	for it := range c.Live() {
		if Annotated(&it.Sample) {
			return true
		}
	}
	return false
}

// Annotated reports whether a sample or a batch has an image, and a field that is or may be its target.
func Annotated(s *record.Sample) bool {
	hasImage := false
	for i := range s.Fields {
		if s.Fields[i].Value.Marks&userFaults != 0 { // A step may mend it after the image has gone.
			return true
		}
		hasImage = hasImage || isImage(&s.Fields[i])
	}
	if !hasImage {
		return false
	}
	for i := range s.Fields {
		if roleOf(s, &s.Fields[i]) != record.NoRole {
			return true
		}
	}
	return false
}

// roleOf returns the role that a target has or seems to have, and none for any other field.
func roleOf(s *record.Sample, f *record.Field) record.Role {
	v := &f.Value
	switch {
	case Follows(v.Role):
		return v.Role
	case f.Name == imageField || f.Name == "label" && v.Kind == record.Tensor && v.Shape.Rank() < 2:
		return record.NoRole // This spares a classifier's samples the guess.
	}
	if role := Guess(f.Name, *v, isBatch(s)); role != record.NoRole {
		return role
	}
	if v.Role == record.BoxValues {
		return v.Role
	}
	return record.NoRole
}

// isBatch rests on the keys, which only a batch has as a field.
func isBatch(s *record.Sample) bool {
	keys := s.Get(record.KeyField)
	return keys != nil && keys.Kind == record.List
}

// Declare completes a plugin's bound step with what the engine knows of targets: a field keeps its role
// when it is written, and an operator with targets may change them all.
func Declare(step *op.Step, in record.Schema) {
	isTarget := func(name string) bool {
		return Follows(in.Fields[name].Role) || in.Fields[name].Role == record.BoxValues
	}
	for _, name := range step.Writes {
		t := step.Out.Fields[name]
		mayHaveRows := (t.Kind == record.Null || t.Kind == record.Tensor) && (t.Shape == nil || len(t.Shape) > 0)
		if isTarget(name) && t.Role == record.NoRole && mayHaveRows {
			t.Role = in.Fields[name].Role
			step.Out = step.Out.With(name, t)
		}
	}
	if !step.WithTargets || step.Opaque || len(step.Writes) == 0 || isTarget(step.Writes[0]) {
		return
	}
	for _, name := range in.Names() {
		if !isTarget(name) {
			continue
		}
		t := in.Fields[name]
		t.DType = 0
		if t.Shape != nil {
			t.Shape = slices.Repeat([]int{record.AnyDim}, len(t.Shape))
		}
		step.Reads, step.Writes = append(step.Reads, name), append(step.Writes, name)
		step.Out = step.Out.With(name, t)
	}
}
