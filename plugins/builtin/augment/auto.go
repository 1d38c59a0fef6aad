package augment

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/targets"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/retouch"
)

const refusesDoc = " Samples with masks, boxes or keypoints are refused."

const operationsDoc = " The operations are identity, shear and shift along either axis, rotation, brightness, saturation, " +
	"contrast, sharpness, posterize, solarize, autocontrast and equalize." + refusesDoc

var (
	policyFillParam = op.Param{Name: "fill", Type: op.Floats, Doc: "The value outside a moved image, or one value per channel. By default 0."}
	samplingParams  = []op.Param{interpolationParam("nearest"), policyFillParam, picture.PillowParam}
	policyParams    = append([]op.Param{
		{Name: "num_magnitude_bins", Type: op.Int, Default: 31, Min: new(2.0), Max: new(1e6), Doc: "The number of magnitudes, from none to the strongest."},
	}, samplingParams...)
)

// randOperations is what RandAugment and TrivialAugment pick from. Its order decides what a seed gives.
var randOperations = []string{
	"Identity", "ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate", "Brightness", "Color", "Contrast", "Sharpness",
	"Posterize", "Solarize", "AutoContrast", "Equalize",
}

// usualLimits are those of AutoAugment, which RandAugment kept.
var usualLimits = strongest{
	shear: 0.3, degrees: 30, factor: 0.9, mostBits: 8, lostBits: 4,
	shift: func(side int) float64 { return 150.0 / 331 * float64(side) },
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
	p, count := policy{strongest: usualLimits, bins: bins}, cfg.Params.Int("num_ops")
	return p.bind(randAugmentSpec, cfg, func(e *retouch.Editor) error {
		return p.chain(e, count, randOperations, func(*op.Rand) int { return magnitude })
	})
}

var trivialAugmentSpec = op.Spec{
	Name: "image.trivial_augment_wide", Kind: op.Map, Reads: anyImage, Writes: sameImage,
	Doc:    "Applies TrivialAugment: one operation at one magnitude, both picked at random." + operationsDoc,
	Params: policyParams,
	Traits: op.Traits{Cost: 0.4},
}

func bindTrivialAugment(cfg op.Config) (*op.Step, error) {
	p := policy{bins: cfg.Params.Int("num_magnitude_bins")}
	p.strongest = strongest{shear: 0.99, degrees: 135, factor: 0.99, mostBits: 8, lostBits: 6, shift: func(int) float64 { return 32 }}
	return p.bind(trivialAugmentSpec, cfg, func(e *retouch.Editor) error {
		return p.chain(e, 1, randOperations, func(rng *op.Rand) int { return rng.Below(p.bins) })
	})
}

var autoAugmentSpec = op.Spec{
	Name: "image.auto_augment", Kind: op.Map, Reads: anyImage, Writes: sameImage,
	Doc: "Applies AutoAugment: one of 25 pairs of operations that were learned for a data set." + refusesDoc,
	Params: append([]op.Param{
		{Name: "policy", Type: op.String, Default: "imagenet", Choices: []string{"imagenet", "cifar10", "svhn"}, Doc: "The data set."},
	}, samplingParams...),
	Traits: op.Traits{Cost: 0.7},
}

func bindAutoAugment(cfg op.Config) (*op.Step, error) {
	p, learned := policy{strongest: usualLimits, bins: 10}, learnedPolicies[cfg.Params.String("policy")]
	return p.bind(autoAugmentSpec, cfg, func(e *retouch.Editor) error {
		rng := e.Draft.Rand()
		for _, o := range learned[rng.Below(len(learned))] {
			if !rng.Chance(o.chance) {
				continue
			}
			if err := p.apply(e, o.name, o.magnitude); err != nil {
				return err
			}
		}
		return nil
	})
}

// policy is a way to turn magnitudes into the amounts of torchvision's operations.
type policy struct {
	strongest
	bins     int
	sampling pixel.Warp
}

func (p *policy) bind(spec op.Spec, cfg op.Config, edit func(e *retouch.Editor) error) (_ *op.Step, err error) {
	if p.sampling, err = samplingOf(cfg.Params); err != nil {
		return nil, err
	}
	return bindPolicy(spec, cfg, p.sampling.Pillow, edit)
}

// chain applies count operations, picked from names.
func (p *policy) chain(e *retouch.Editor, count int, names []string, magnitude func(*op.Rand) int) error {
	rng := e.Draft.Rand()
	for range count {
		name := names[rng.Below(len(names))]
		if err := p.apply(e, name, magnitude(rng)); err != nil {
			return err
		}
	}
	return nil
}

func (p *policy) apply(e *retouch.Editor, name string, magnitude int) error {
	return operations[name](move{e, p, bin{magnitude, p.bins}, drawSign(e.Draft.Rand())})
}

func drawSign(rng *op.Rand) float64 { return float64(2*rng.Below(2) - 1) }

// bindPolicy binds an edit that may move pixels, and that targets do not follow.
func bindPolicy(spec op.Spec, cfg op.Config, pillow bool, edit func(e *retouch.Editor) error) (*op.Step, error) {
	if err := refuseTargets(spec, cfg.In); err != nil {
		return nil, err
	}
	field, fill := spec.FieldName(spec.Reads[0], picture.Field(cfg)), cfg.Params.Floats("fill")
	return bindColor(spec, cfg, pillow, func(e *retouch.Editor) error {
		// A wrong fill fails every image, and not only those that get moved.
		if err := picture.CheckFill("fill", fill, e.Draft.Form()); err != nil {
			return err
		}
		targets.Leave(&e.Draft.Item().Sample, field, false)
		return edit(e)
	})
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
