package augment

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/retouch"
)

// bindSometimes binds an edit that an image gets with the probability p.
func bindSometimes(spec op.Spec, cfg op.Config, edit func(e *retouch.Editor) error) (*op.Step, error) {
	p := cfg.Params.Float("p")
	return bindColor(spec, cfg, cfg.Params.Bool("pillow"), func(e *retouch.Editor) error {
		if !e.Draft.Rand().Chance(p) {
			return nil
		}
		return edit(e)
	})
}

// sometimes completes spec as a step that edits half of the images, unless its parameter p says otherwise.
func sometimes(spec op.Spec, edit func(e *retouch.Editor, p op.Params) error) op.Operator {
	spec.Kind, spec.Reads, spec.Writes = op.Map, anyImage, sameImage
	spec.Params = append(spec.Params, chanceParam(0.5, "The probability that an image is changed."))
	if !spec.Pointwise { // The pointwise ones are exact either way.
		spec.Params = append(spec.Params, picture.PillowParam)
	}
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		return bindSometimes(spec, cfg, func(e *retouch.Editor) error { return edit(e, cfg.Params) })
	}}
}

func randomInvert() op.Operator {
	return sometimes(op.Spec{
		Name: "image.random_invert", Doc: "Turns some images into their negatives.",
		Traits: op.Traits{Pointwise: true, Cost: 0.1},
	}, func(e *retouch.Editor, _ op.Params) error { return e.Invert() })
}

func randomSolarize() op.Operator {
	return sometimes(op.Spec{
		Name: "image.random_solarize", Doc: "Inverts the values that reach a threshold, in some images.",
		Params: []op.Param{{Name: "threshold", Type: op.Float, Required: true, Min: new(0.0), Max: new(256.0), Doc: "Up to 256 for uint8, and up to 1 for float32."}},
		Traits: op.Traits{Pointwise: true, Cost: 0.1},
	}, func(e *retouch.Editor, p op.Params) error {
		threshold := p.Float("threshold")
		if e.Top() == 1 && threshold > 1 {
			return fmt.Errorf("threshold is %v, but a float32 image runs from 0 to 1; divide it by 255, or put the step before image.to_float", threshold)
		}
		return e.Solarize(threshold)
	})
}

func randomPosterize() op.Operator {
	return sometimes(op.Spec{
		Name: "image.random_posterize", Doc: "Keeps only the highest bits of each value, in some images.",
		Params: []op.Param{{Name: "bits", Type: op.Int, Required: true, Min: new(0.0), Max: new(8.0), Doc: "The number of bits to keep."}},
		Traits: op.Traits{Pointwise: true, Cost: 0.1},
	}, func(e *retouch.Editor, p op.Params) error { return e.Posterize(p.Int("bits")) })
}

func randomAutocontrast() op.Operator {
	return sometimes(op.Spec{
		Name: "image.random_autocontrast", Doc: "Stretches each channel of some images from black to white.",
		Traits: op.Traits{Cost: 0.2},
	}, func(e *retouch.Editor, _ op.Params) error { return e.Autocontrast() })
}

func randomEqualize() op.Operator {
	return sometimes(op.Spec{
		Name: "image.random_equalize", Doc: "Flattens the histogram of each channel of some images.",
		Traits: op.Traits{Cost: 0.4},
	}, func(e *retouch.Editor, _ op.Params) error { return e.Equalize() })
}

func randomAdjustSharpness() op.Operator {
	return sometimes(op.Spec{
		Name: "image.random_adjust_sharpness", Doc: "Sharpens or softens some images.",
		Params: []op.Param{{Name: "sharpness_factor", Type: op.Float, Required: true, Min: new(0.0), Max: new(1e6), Doc: "0 softens, 1 changes nothing, and 2 sharpens."}},
		Traits: op.Traits{Cost: 0.3},
	}, func(e *retouch.Editor, p op.Params) error { return e.Sharpness(p.Float("sharpness_factor")) })
}
