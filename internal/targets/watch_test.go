package targets_test

import (
	"context"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/targets"
)

func TestStepsStayFusedUnlessSamplesHaveTargets(t *testing.T) {
	var fused, alone int
	counting := func(calls *int) op.Kernel {
		return op.KernelFunc(func(context.Context, *op.Chunk) error {
			*calls++
			return nil
		})
	}
	step := targets.UserStep{Step: &op.Step{Kind: op.Map, Place: op.Wasm}, Kernel: counting(&alone)}
	kernel := targets.Watch(counting(&fused), []targets.UserStep{step, step})
	c := &op.Chunk{Items: make([]op.Item, 1)}
	c.Items[0].Set("image", record.NewTensor(make([]uint8, 48), 4, 4, 3))
	c.Items[0].Set("label", record.NewScalar[int64](1))
	ctx := t.Context()
	run := func() {
		if err := kernel.Run(ctx, c); err != nil {
			t.Fatal(err)
		}
	}

	if allocations := testing.AllocsPerRun(1, run); allocations > 0 || fused != 2 || alone > 0 {
		t.Errorf("two runs without targets made %d fused calls and %d others, with %v allocations each", fused, alone, allocations)
	}
	c.Items[0].Set("bbox", record.NewTensor(make([]float32, 4), 1, 4))
	run()
	if fused != 2 || alone != 2 {
		t.Errorf("a run with boxes left %d fused calls and %d others", fused, alone)
	}
}
