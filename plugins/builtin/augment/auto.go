package augment

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/targets"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
)

const operationsDoc = " The operations are identity, shear and shift along either axis, rotation, brightness, saturation, " +
	"contrast, sharpness, posterize, solarize, autocontrast and equalize. Samples with masks, boxes or keypoints are refused."

var policyParams = []op.Param{
	{Name: "num_magnitude_bins", Type: op.Int, Default: 31, Min: new(2.0), Max: new(1e6), Doc: "The number of magnitudes, from none to the strongest."},
	{Name: "interpolation", Type: op.String, Default: "nearest", Choices: []string{"nearest", "bilinear"}, Doc: "How a shear or rotation samples the image."},
	{Name: "fill", Type: op.Floats, Doc: "The value outside a moved image, or one value per channel. By default 0."},
}

var randAugmentSpec = op.Spec{
	Name: "image.rand_augment", Kind: op.Map, Reads: anyImage, Writes: sameImage,
	Doc: "Applies RandAugment: several operations, picked at random, at one magnitude." + operationsDoc,
	Params: append([]op.Param{
		{Name: "num_ops", Type: op.Int, Default: 2, Min: new(0.0), Max: new(100.0), Doc: "The number of operations on each image."},
		{Name: "magnitude", Type: op.Int, Default: 9, Min: new(0.0), Doc: "Their strength, below num_magnitude_bins."},
	}, policyParams...),
	Traits: op.Traits{Cost: 0.8},
}

func bindRandAugment(cfg op.Config) (*op.Step, error) {
	magnitude, bins := cfg.Params.Int("magnitude"), cfg.Params.Int("num_magnitude_bins")
	if magnitude >= bins {
		return nil, op.BadParam("magnitude", "must be below num_magnitude_bins, which is %d", bins)
	}
	p := policy{count: cfg.Params.Int("num_ops"), magnitude: func(*op.Rand) int { return magnitude }}
	p.strongest = strongest{shear: 0.3, degrees: 30, factor: 0.9, lostBits: 4, shift: func(side int) float64 { return 150.0 / 331 * float64(side) }}
	return p.bind(randAugmentSpec, cfg)
}

var trivialAugmentSpec = op.Spec{
	Name: "image.trivial_augment_wide", Kind: op.Map, Reads: anyImage, Writes: sameImage,
	Doc:    "Applies TrivialAugment: one operation at one magnitude, both picked at random." + operationsDoc,
	Params: policyParams,
	Traits: op.Traits{Cost: 0.4},
}

func bindTrivialAugment(cfg op.Config) (*op.Step, error) {
	bins := cfg.Params.Int("num_magnitude_bins")
	p := policy{count: 1, magnitude: func(rng *op.Rand) int { return rng.Below(bins) }}
	p.strongest = strongest{shear: 0.99, degrees: 135, factor: 0.99, lostBits: 6, shift: func(int) float64 { return 32 }}
	return p.bind(trivialAugmentSpec, cfg)
}

// policy is a way to pick operations and their magnitudes.
type policy struct {
	strongest
	count, bins int
	magnitude   func(rng *op.Rand) int
	bilinear    bool
	fill        []float64
	field       string
}

func (p *policy) bind(spec op.Spec, cfg op.Config) (*op.Step, error) {
	p.bins, p.fill = cfg.Params.Int("num_magnitude_bins"), cfg.Params.Floats("fill")
	p.bilinear = cfg.Params.String("interpolation") == "bilinear"
	p.field = spec.FieldName(spec.Reads[0], cfg.Field)
	if err := refuseTargets(spec, cfg.In); err != nil {
		return nil, err
	}
	return bindColor(spec, cfg, p.apply)
}

func (p *policy) apply(d *picture.Draft) error {
	// A wrong fill fails every image, and not only those that get moved.
	_, err := perChannel("fill", p.fill, d.Form().Channels)
	r, rng := &recolor{draft: d}, d.Rand()
	for i := 0; i < p.count && err == nil; i++ {
		operation := operations[rng.Below(len(operations))]
		err = operation(move{r, p, bin{p.magnitude(rng), p.bins}, float64(2*rng.Below(2) - 1)})
	}
	r.flush()
	targets.Leave(&d.Item().Sample, p.field, false)
	return err
}

// refuseTargets is for a step that moves pixels in a way that targets cannot follow. Those that the
// schema does not show are refused when they are delivered.
func refuseTargets(spec op.Spec, in record.Schema) error {
	for _, name := range in.Names() {
		if role := in.Fields[name].Role; targets.Follows(role) {
			return fmt.Errorf("%s moves pixels in a way that the %s in field %q cannot follow; drop that field with select first", spec.Name, role, name)
		}
	}
	return nil
}
