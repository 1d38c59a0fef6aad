package video

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/media"
)

// maxSoundSamples bounds a clip's sound, over all channels.
const maxSoundSamples = 1 << 28

var soundParam = op.Param{
	Name: "sound", Type: op.Bool, Default: false,
	Doc: "Also give audio and sample_rate, as audio.decode does, from the clip's first frame to the end of its last. A file without sound then fails.",
}

// soundOf names the fields that have a clip's sound, as the audio steps expect them.
func soundOf(field string) (samples, rate string) {
	if field == videoField {
		return "audio", "sample_rate"
	}
	return field + "_audio", field + "_audio_sample_rate"
}

func withSound(s record.Schema, field string) record.Schema {
	samples, rate := soundOf(field)
	s = s.With(samples, record.TensorType(record.Float32, record.Audio, record.AnyDim, record.AnyDim))
	return s.With(rate, record.TensorType(record.Int64, record.NoRole))
}

// setSound gives the item what is heard while the frames, and those between them, are shown.
func (e *encoded) setSound(ctx context.Context, c *op.Chunk, it *op.Item, frames []int, field string) error {
	sound, err := media.IndexSound(ctx, e.input, "")
	if err != nil {
		return err
	}
	start, end := e.Time(slices.Min(frames)), e.Time(slices.Max(frames)+1)
	length := math.Round((end - start) * float64(sound.Rate()))
	if !(length >= 0 && length*float64(sound.Channels()) <= maxSoundSamples) {
		return fmt.Errorf("the clip lasts %g s, and its sound would be over the limit of %d samples; take a shorter clip", end-start, maxSoundSamples)
	}
	shape := record.Dims(sound.Channels(), int(length))
	if err := c.Reserve(int64(shape.Len() * record.Float32.Size())); err != nil {
		return err
	}
	out := c.Tensor(record.Float32, record.Audio, shape)
	if err := sound.DecodeAt(ctx, e.input, start, record.Elements[float32](out)); err != nil {
		return err
	}
	samples, rate := soundOf(field)
	it.Set(samples, out)
	it.Set(rate, record.NewScalar(int64(sound.Rate())))
	return nil
}
