package plugintest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/augment"
)

// checkWarps looks for a size and a seed at which the engine refuses the matrix. The operator itself may refuse any.
func (t *trial) checkWarps(ctx context.Context) error {
	const seeds = 32
	model := t.inputs[0]
	name, in, ok := t.imageField(model)
	if !ok {
		return errNoImage
	}
	rng := op.NewRand(model.Seed, 0)
	for _, size := range [][2]int{{23, 31}, {64, 64}, {17, 200}, {200, 17}} {
		sample := model.Share()
		sample.Fields = slices.DeleteFunc(sample.Fields, func(f record.Field) bool { return f.Value.Role == record.Mask })
		sample.Set(name, in.blank(size[0], size[1]).Value)
		for range seeds {
			sample.Seed = rng.Uint64()
			if err := t.one(ctx, sample).err; errors.Is(err, augment.ErrBadWarp) {
				return fmt.Errorf("on an image %d high and %d wide, with the seed %d, %w", size[0], size[1], sample.Seed, err)
			}
		}
	}
	return nil
}
