package image

import (
	"errors"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
)

func grayscale() op.Operator {
	return operator(op.Spec{
		Name:   "image.grayscale",
		Doc:    "Replaces each pixel by its brightness.",
		Params: []op.Param{{Name: "num_output_channels", Type: op.Int, Default: 1, Doc: "1, or 3 for three equal channels."}},
		Traits: op.Traits{Deterministic: true, Pointwise: true, Cost: 0.08},
	}, func(p op.Params) (picture.Edit, error) {
		channels := p.Int("num_output_channels")
		if channels != 1 && channels != 3 {
			return picture.Edit{}, op.BadParam("num_output_channels", "must be 1 or 3, not %d", channels)
		}
		return picture.Edit{
			Out:   func(f picture.Form) (picture.Form, error) { f.Channels = channels; return f, nil },
			Apply: func(d *picture.Draft) error { d.Grayscale(channels); return nil },
		}, nil
	})
}

func toFloat() op.Operator {
	return refine(operator(op.Spec{
		Name: "image.to_float",
		Doc:  "Turns uint8 values into floats from 0 to 1. A float32 image keeps its values.",
		Params: []op.Param{{
			Name: "dtype", Type: op.String, Default: "float32", Choices: []string{"float32", "bfloat16", "float16"},
			Doc: "The type of the result. The image steps that follow work in float32, and the last of them rounds.",
		}},
		Traits: op.Traits{Deterministic: true, Pointwise: true, Cost: 0.2},
	}, func(op.Params) (picture.Edit, error) {
		return picture.Edit{
			Out:   func(f picture.Form) (picture.Form, error) { f.DType = record.Float32; return f, nil },
			Apply: func(d *picture.Draft) error { d.ToFloat(); return nil },
		}, nil
	}), func(cfg op.Config, step *op.Step) error {
		step.Precision = map[string]record.DType{"bfloat16": record.BFloat16, "float16": record.Float16}[cfg.Params.String("dtype")]
		return nil
	})
}

func normalize() op.Operator {
	return operator(op.Spec{
		Name: "image.normalize",
		Doc:  "Subtracts a mean from each channel of a float32 image, and divides by a standard deviation.",
		Params: []op.Param{
			{Name: "mean", Type: op.Floats, Required: true, Doc: "One value, or one per channel."},
			{Name: "std", Type: op.Floats, Required: true, Doc: "One value, or one per channel."},
		},
		Traits: op.Traits{Deterministic: true, Pointwise: true, Cost: 0.06},
	}, func(p op.Params) (picture.Edit, error) {
		mean, std := p.Floats("mean"), p.Floats("std")
		norm, err := picture.NewNorm(mean, std)
		out := func(f picture.Form) (picture.Form, error) {
			if f.DType == record.Uint8 {
				return f, errors.New("the image is uint8, but normalize needs float32; put image.to_float before it")
			}
			for _, n := range []int{len(mean), len(std)} {
				if n != 1 && n != f.Channels && f.Channels != record.AnyDim {
					return f, fmt.Errorf("mean and std have %d and %d values, but the image has %d channels", len(mean), len(std), f.Channels)
				}
			}
			f.DType = record.Float32
			return f, nil
		}
		return picture.Edit{Out: out, Apply: func(d *picture.Draft) error {
			_, err := out(d.Form())
			if err == nil {
				d.Normalize(norm)
			}
			return err
		}}, err
	})
}

func channelsFirst() op.Operator {
	return operator(op.Spec{
		Name:   "image.channels_first",
		Doc:    "Lays the image out as channel x height x width, as PyTorch models take it.",
		Traits: op.Traits{Deterministic: true, Cost: 0.06},
	}, func(op.Params) (picture.Edit, error) {
		return picture.Edit{
			Out:   func(f picture.Form) (picture.Form, error) { f.Role = record.Planar; return f, nil },
			Apply: func(d *picture.Draft) error { d.ChannelsFirst(); return nil },
		}, nil
	})
}
