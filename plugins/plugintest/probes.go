package plugintest

import (
	"context"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// addProbes adds inputs made from the first one. A single tiny case would hide most false claims, and
// any state that only a different sample disturbs. Probes that the operator refuses are left out.
func (t *trial) addProbes(ctx context.Context) {
	model, limit := t.inputs[0], len(t.inputs)+3
	for i, size := range [][2]int{{23, 31}, {0, 0}, {224, 224}} {
		rng := op.NewRand(model.Seed, uint64(i))
		probe := record.Sample{Key: "a generated variant of " + model.Key, Seed: rng.Uint64()}
		for _, f := range model.Fields {
			probe.Set(f.Name, vary(f.Value, size[0], size[1], &rng))
		}
		t.try(ctx, probe, limit)
	}
}

// vary returns other content of v's type. An image gets the given size, unless that is zero.
func vary(v record.Value, height, width int, rng *op.Rand) record.Value {
	if picture, ok := asImage(v); ok {
		if height == 0 {
			height, width = picture.height, picture.width
		}
		return picture.noise(height, width, rng).Value
	}
	switch v.Kind {
	case record.String:
		letters := []rune(string(v.Data))
		return record.NewString(string(slices.Concat(letters[rng.Below(len(letters)):], letters[:rng.Below(len(letters))])))
	case record.Tensor:
		// Elements that the author wrote are valid where noise, as token ids say, might not be.
		out, size := v.Clone(), v.DType.Size()
		for i := range v.Shape.Len() {
			copy(out.Data[i*size:(i+1)*size], v.Data[rng.Below(v.Shape.Len())*size:])
		}
		return out
	default:
		return v
	}
}
