package audio

import (
	"math"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/simd"
)

func timeStretch() op.Operator {
	return operator(op.Spec{
		Name: "audio.time_stretch",
		Doc:  "Changes a spectrogram's speed but not its pitch. The result is the magnitude of a phase vocoder's.",
		Params: []op.Param{{
			Name: "fixed_rate", Type: op.Float, Required: true, Min: new(0.01), Max: new(100.0),
			Doc: "The speed. Below 1, the result has more frames.",
		}},
		Traits: op.Traits{Deterministic: true, Cost: 0.1},
	}, func(cfg op.Config) (edit, error) {
		rate := cfg.Params.Float("fixed_rate")
		stretched := func(frames int) int {
			if frames == anyDim {
				return anyDim
			}
			return int(math.Ceil(float64(frames) / rate))
		}
		return edit{
			takes: spectra,
			shape: func(dims []int) []int { return withLast(dims, stretched(dims[len(dims)-1])) },
			apply: func(c *clip) error {
				n := stretched(c.last(1))
				var at []int32
				var share []float32
				return c.rewrite(1, []int{n}, func(dst, src []float32) {
					if at == nil { // Only now is n known to be within the limit.
						at, share = positions(c.chunk, n, rate)
					}
					simd.Interpolate(dst, src, at, share)
				})
			},
		}, nil
	})
}

// positions returns the whole and fractional parts of the first n multiples of rate.
func positions(c *op.Chunk, n int, rate float64) (at []int32, share []float32) {
	at = record.Elements[int32](c.Tensor(record.Int32, record.NoRole, record.Dims(n)))
	share = record.Elements[float32](c.Tensor(record.Float32, record.NoRole, record.Dims(n)))
	for i := range at {
		whole, fraction := math.Modf(float64(float64(i) * rate))
		at[i], share[i] = int32(whole), float32(fraction)
	}
	return at, share
}

func timeMask() op.Operator {
	return mask("audio.time_mask", "time_mask_param", "frames", 1,
		op.Param{Name: "p", Type: op.Float, Default: 1.0, Min: new(0.0), Max: new(1.0), Doc: "The largest share of the frames that is masked."})
}

func frequencyMask() op.Operator {
	return mask("audio.frequency_mask", "freq_mask_param", "frequencies", 2)
}

// mask is SpecAugment's masking along an axis, counted from the end.
func mask(name, widthParam, unit string, axis int, more ...op.Param) op.Operator {
	width := count(widthParam, nil, 0, maxValues, "The run's length is uniform below this.")
	width.Required = true
	return operator(op.Spec{
		Name: name, Doc: "Masks a random run of a spectrogram's " + unit + ", as SpecAugment does.",
		Params: append([]op.Param{
			width,
			{Name: "iid_masks", Type: op.Bool, Default: false, Doc: "Give each channel a run of its own."},
			{Name: "mask_value", Type: op.Float, Default: 0.0, Doc: "What the run is set to."},
		}, more...),
		Traits: op.Traits{Cost: 0.02},
	}, func(cfg op.Config) (edit, error) {
		p, salt := cfg.Params, op.Salt(cfg.ID)
		value := float32(p.Float("mask_value"))
		return edit{takes: spectra, shape: func(dims []int) []int { return dims }, apply: func(c *clip) error {
			size, longest := c.last(axis), p.Int(widthParam)
			if p.Has("p") && p.Float("p") < 1 {
				longest = min(longest, int(float64(size)*p.Float("p")))
			}
			c.chunk.Own(&c.Value)
			c.item.Set(c.field, c.Value)
			rng := op.NewRand(c.item.Seed, salt)
			start, end := drawRun(&rng, size, longest)
			frames, plane := c.last(1), c.last(1)*c.last(2)
			for rest := c.values(); len(rest) > 0; rest = rest[plane:] {
				if axis == 2 {
					fill(rest[start*frames:end*frames], value)
				}
				for row := 0; axis == 1 && row < plane; row += frames {
					fill(rest[row+start:row+end], value)
				}
				if p.Bool("iid_masks") {
					start, end = drawRun(&rng, size, longest)
				}
			}
			return nil
		}}, nil
	})
}

// drawRun draws as torchaudio does. A run that is longer than the axis covers all of it.
func drawRun(rng *op.Rand, size, longest int) (start, end int) {
	length := rng.Uniform(0, float64(longest))
	start = int(rng.Uniform(0, float64(size)-length))
	return max(start, 0), min(start+int(length), size)
}

func fill(values []float32, value float32) {
	if math.Float32bits(value) == 0 {
		clear(values)
		return
	}
	for i := range values {
		values[i] = value
	}
}
