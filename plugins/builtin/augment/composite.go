package augment

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/targets"
)

func stepsParam(doc string) op.Param {
	return op.Param{Name: "steps", Type: op.Steps, Required: true, Doc: doc}
}

// newComposite starts a composite's step, which has yet to learn what its children do.
func newComposite(spec op.Spec, cfg op.Config) (*op.Step, error) {
	if cfg.Children == 0 {
		return nil, op.BadParam("steps", "must hold at least one step")
	}
	return op.NewStep(spec, cfg)
}

// adopt binds a range of the children as one step, and makes the parent answer for what that step uses.
func adopt(parent *op.Step, cfg op.Config, from, to int) (*op.Step, error) {
	child, err := cfg.Compose(cfg.In, from, to)
	if err != nil {
		return nil, err
	}
	if child.Place != op.Builtin && parent.Place != op.Subprocess {
		parent.Place = child.Place
	}
	parent.Reads = union(parent.Reads, child.Reads)
	parent.Opaque = parent.Opaque || child.Opaque
	parent.Assets += child.Assets
	return child, nil
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// runInner runs a child on items of its own, with the outer chunk's memory.
func runInner(ctx context.Context, child *op.Step, outer *op.Chunk, items []op.Item) error {
	inner := op.Chunk{Items: items, Memory: outer.Memory, Counting: outer.Counting}
	err := child.Kernel.Run(ctx, &inner)
	outer.Instructions += inner.Instructions
	return err
}

// markIfMoved passes on to a kept field what the children did to a copy of it, which may be nil.
func markIfMoved(kept, copied *record.Value) {
	if copied == nil {
		return
	}
	kept.Marks |= copied.Marks & targets.Astray
	if targets.Follows(kept.Role) && !kept.Equal(*copied) {
		kept.Marks |= targets.LeftBehind
	}
}

// eitherSchema describes samples that come from a or from b.
func eitherSchema(a, b record.Schema) (record.Schema, error) {
	out := record.Schema{Fields: map[string]record.Type{}, Open: a.Open || b.Open}
	for _, name := range union(a.Names(), b.Names()) {
		inA, okA := a.Lookup(name)
		inB, okB := b.Lookup(name)
		if !okA || !okB {
			return out, fmt.Errorf("only some samples would have the field %q; add or remove it outside this step", name)
		}
		out.Fields[name] = eitherType(inA, inB)
	}
	return out, nil
}

func eitherType(a, b record.Type) record.Type {
	if reflect.DeepEqual(a, b) {
		return a
	}
	t := record.Type{Kind: agreed(a.Kind, b.Kind, 0), DType: agreed(a.DType, b.DType, 0), Role: agreed(a.Role, b.Role, 0)}
	if a.Shape != nil && b.Shape != nil && len(a.Shape) == len(b.Shape) {
		t.Shape = make([]int, len(a.Shape))
		for i := range t.Shape {
			t.Shape[i] = agreed(a.Shape[i], b.Shape[i], record.AnyDim)
		}
	}
	return t
}

func agreed[T comparable](a, b, unknown T) T {
	if a == b {
		return a
	}
	return unknown
}
