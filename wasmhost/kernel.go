package wasmhost

import (
	"context"
	"errors"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// callBytes bounds the input of one call, unless it is one sample. It keeps a chunk of images in
// the CPU's cache from the copy in to the copy out, and a guest's memory small.
const callBytes = 256 << 10

// kernel runs consecutive steps.
type kernel []*step

func (k kernel) Run(ctx context.Context, c *op.Chunk) error {
	items := c.Items
	for ; len(items) > 0 && !c.Counting && slices.ContainsFunc(k, (*step).needsCheck); items = items[1:] {
		for _, s := range k {
			if err := s.runChecked(ctx, c, items[:1]); err != nil {
				return err
			}
		}
	}
	for len(items) > 0 {
		n := k.fitting(items)
		if err := k.runOrIsolate(ctx, c, items[:n]); err != nil {
			return err
		}
		items = items[n:]
	}
	return nil
}

// fitting counts the items that go into one call.
func (k kernel) fitting(items []op.Item) int {
	if k[0].plugin.random {
		return 1
	}
	bytes := 0
	for i := range items {
		for j := range items[i].Fields {
			if field := &items[i].Fields[j]; k.reads(field.Name) {
				bytes += field.Value.Size()
			}
		}
		if bytes > callBytes {
			return max(i, 1)
		}
	}
	return len(items)
}

func (k kernel) reads(field string) bool {
	for _, s := range k {
		if s.spec.Opaque || slices.Contains(s.reads, field) {
			return true
		}
	}
	return false
}

// runOrIsolate runs the items together. After a fault it narrows down to one sample and one step,
// and blames those only if they fail on a fresh instance, which no chunking or fusion can change.
func (k kernel) runOrIsolate(ctx context.Context, c *op.Chunk, items []op.Item) error {
	// What an instance did before shows in the work of its allocator, and so in the count.
	err := runPass(ctx, c, k, items, c.Counting)
	switch {
	case err == nil || op.IsFatal(err):
		return err
	case len(items) > 1 && op.IsTransient(err):
		return err // Waiting out a deadline for each sample in turn is the executor's choice to make.
	case len(items) > 1:
		for i := range items {
			if err := k.runOrIsolate(ctx, c, items[i:i+1]); err != nil {
				return err
			}
		}
	case len(k) > 1 && !op.IsTransient(err):
		for i := range k {
			if err := k[i:i+1].runOrIsolate(ctx, c, items); err != nil {
				return err
			}
		}
	default:
		return k.blame(ctx, c, items, err)
	}
	return nil
}

func (k kernel) blame(ctx context.Context, c *op.Chunk, item []op.Item, err error) error {
	if f, _ := errors.AsType[*fault](err); !f.fresh && !op.IsTransient(err) {
		if err = runPass(ctx, c, k, item, true); err == nil {
			f.step.plugin.log.recovered(f)
			return nil
		}
	}
	if op.IsFatal(err) {
		return err
	}
	f, _ := errors.AsType[*fault](err)
	item[0].Fail(f.step.id, f.error)
	return nil
}

// fault is the failure of a whole call.
type fault struct {
	error
	step  *step
	fresh bool // the instance was started for this call
}

func (f *fault) Unwrap() error { return f.error }
