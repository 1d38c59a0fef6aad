package picture

import (
	"context"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// Chain lets a step that is not made by Bind stand in a chain of image steps, and end it. The step must
// not write its images into the batch.
func Chain(step *op.Step, cfg op.Config) {
	step.Chains = true
	if len(cfg.Round) == 0 {
		return
	}
	for field, dtype := range cfg.Round {
		t, _ := step.Out.Lookup(field)
		t.DType = dtype
		step.Out = step.Out.With(field, t)
	}
	work := step.Kernel
	round := op.Each(cfg.ID, func(c *op.Chunk, it *op.Item) error {
		for field, dtype := range cfg.Round {
			if v := it.Get(field); v != nil && v.DType == record.Float32 {
				out := c.Output(it, field, dtype, v.Role, v.Shape)
				pixel.Round(out.Data, v.Data, dtype)
				out.Marks = v.Marks
				*v = out
			}
		}
		return nil
	})
	step.Kernel = op.KernelFunc(func(ctx context.Context, c *op.Chunk) error {
		if err := work.Run(ctx, c); err != nil {
			return err
		}
		return round.Run(ctx, c)
	})
}

// round is the last edit of a chain in half precision.
func (d *Draft) round(dtype record.DType) {
	d.add(pixelMap{out: Format{DType: dtype, Channels: d.form.Channels}, apply: func(dst, src []byte) { pixel.Round(dst, src, dtype) }})
}

func isHalf(dtype record.DType) bool { return dtype == record.Float16 || dtype == record.BFloat16 }
