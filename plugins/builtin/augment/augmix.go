package augment

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/retouch"
)

var augmixSpec = op.Spec{
	Name: "image.augmix", Kind: op.Map, Reads: anyImage, Writes: sameImage,
	Doc: "Applies AugMix: the image is blended with several versions of itself, each made by a chain of random operations." + refusesDoc,
	Params: []op.Param{
		{Name: "severity", Type: op.Int, Default: 3, Min: new(1.0), Max: new(10.0), Doc: "The number of magnitudes to pick from, of 10."},
		{Name: "mixture_width", Type: op.Int, Default: 3, Min: new(1.0), Max: new(float64(mostOperations)), Doc: "The number of chains."},
		{Name: "chain_depth", Type: op.Int, Default: -1, Min: new(-1.0), Max: new(float64(mostOperations)), Doc: "The number of operations in a chain, or -1 for 1 to 3."},
		{Name: "alpha", Type: op.Float, Default: 1.0, Min: new(1e-6), Max: new(1e6), Doc: "The parameter of the Beta and Dirichlet distributions that the shares come from."},
		{Name: "all_ops", Type: op.Bool, Default: true, Doc: "Also change brightness, saturation, contrast and sharpness."},
		{Name: "interpolation", Type: op.String, Default: "bilinear", Choices: []string{"nearest", "bilinear"}, Doc: "How the moved image is sampled."},
		policyFillParam,
	},
	Traits: op.Traits{Cost: 3},
}

// mostOperations bounds the number of chains, and of operations in one.
const mostOperations = 100

func bindAugmix(cfg op.Config) (*op.Step, error) {
	p := policy{strongest: usualLimits, bins: 10}
	p.mostBits, p.shift = 4, func(side int) float64 { return float64(side) / 3 }
	names := []string{"ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate", "Posterize", "Solarize", "AutoContrast", "Equalize"}
	if cfg.Params.Bool("all_ops") {
		names = append(names, "Brightness", "Color", "Contrast", "Sharpness")
	}
	m := mixture{width: cfg.Params.Int("mixture_width"), depth: cfg.Params.Int("chain_depth"), alpha: cfg.Params.Float("alpha")}
	severity := cfg.Params.Int("severity")
	return p.bind(augmixSpec, cfg, func(e *retouch.Editor) error {
		return m.apply(e, func(count int) error {
			return p.chain(e, count, names, func(rng *op.Rand) int { return rng.Below(severity) })
		})
	})
}

// mixture is how AugMix blends an image with chains of operations.
type mixture struct {
	width, depth int // a depth below 1 is drawn
	alpha        float64
}

func (m mixture) apply(e *retouch.Editor, chain func(count int) error) error {
	rng := e.Draft.Rand()
	kept := symmetricBeta(rng, m.alpha)
	weights := []float64{kept}
	for _, share := range dirichlet(rng, m.alpha, m.width) {
		weights = append(weights, share*(1-kept))
	}
	return e.Average(weights, func(i int) error {
		switch {
		case i == 0:
			return nil
		case m.depth > 0:
			return chain(m.depth)
		}
		return chain(1 + rng.Below(3))
	})
}
