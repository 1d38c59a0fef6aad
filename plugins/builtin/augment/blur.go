package augment

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/retouch"
)

var gaussianBlurSpec = op.Spec{
	Name: "image.gaussian_blur", Kind: op.Map, Reads: anyImage, Writes: sameImage,
	Doc: "Blurs with a Gaussian of random width. The image is mirrored at its borders, as often as the kernel needs.",
	Params: []op.Param{
		{Name: "kernel_size", Type: op.Ints, Required: true, Min: new(1.0), Max: new(4095.0), Doc: "The kernel's odd size in pixels, or [width, height]."},
		{Name: "sigma", Type: op.Floats, Default: []float64{0.1, 2}, Doc: "The standard deviation in pixels, or the range [low, high] to draw it from."},
	},
	Traits: op.Traits{Cost: 1.1},
}

func bindGaussianBlur(cfg op.Config) (*op.Step, error) {
	sizes := cfg.Params.Ints("kernel_size")
	if len(sizes) == 0 || len(sizes) > 2 || sizes[0]%2 == 0 || sizes[len(sizes)-1]%2 == 0 {
		return nil, op.BadParam("kernel_size", "must be one or two odd numbers, not %v", sizes)
	}
	width, height := sizes[0], sizes[len(sizes)-1]
	sigmas, err := positiveInterval(cfg.Params, "sigma")
	if err != nil {
		return nil, err
	}
	spec := gaussianBlurSpec
	spec.Deterministic = sigmas.low == sigmas.high
	// The Spec's cost is for 11 taps each way, and taps past six sigmas from the centre are left out.
	spec.Cost *= (11 + min(float64(width+height), float64(24*sigmas.high))) / 33
	return bindImage(spec, cfg, picture.Edit{Apply: func(d *picture.Draft) error {
		e := retouch.Editor{Draft: d}
		return e.GaussianBlur(width, height, sigmas.draw(d.Rand()))
	}})
}
