// Package augment is the built-in image augmentations, and the composite steps that arrange them.
// Names, parameters, defaults and distributions are those of torchvision's v2 transforms.
package augment

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/retouch"
)

// Provider returns the family's operators.
func Provider() op.Provider {
	return op.Provider{Operators: []op.Operator{
		{Spec: colorJitterSpec, Bind: bindColorJitter},
		{Spec: photometricDistortSpec, Bind: bindPhotometricDistort},
		{Spec: randomGrayscaleSpec, Bind: bindRandomGrayscale},
		randomInvert(), randomSolarize(), randomPosterize(), randomAutocontrast(), randomEqualize(), randomAdjustSharpness(),
		{Spec: gaussianBlurSpec, Bind: bindGaussianBlur},
		{Spec: randomErasingSpec, Bind: bindRandomErasing},
		{Spec: padSpec, Bind: bindPad},
		{Spec: randAugmentSpec, Bind: bindRandAugment},
		{Spec: trivialAugmentSpec, Bind: bindTrivialAugment},
		{Spec: autoAugmentSpec, Bind: bindAutoAugment},
		{Spec: augmixSpec, Bind: bindAugmix},
		{Spec: timmAugmentSpec, Bind: bindTimmAugment},
		{Spec: randomRotationSpec, Bind: bindRandomRotation},
		{Spec: randomAffineSpec, Bind: bindRandomAffine},
		{Spec: randomPerspectiveSpec, Bind: bindRandomPerspective},
		{Spec: mixupSpec, Bind: bindMixup},
		{Spec: cutmixSpec, Bind: bindCutmix},
		{Spec: randomApplySpec, Bind: bindRandomApply},
		{Spec: randomChoiceSpec, Bind: bindRandomChoice},
		{Spec: viewsSpec, Bind: bindViews},
		{Spec: eachSpec, Bind: bindEach},
	}}
}

var (
	anyImage  = []op.Port{{Field: "image", Type: record.Type{Kind: record.Tensor}}}
	sameImage = []op.Port{{Field: "image", SameType: true}}
)

// bindImage binds an edit whose work goes by the number of values, and whose Spec has the cost for uint8.
func bindImage(spec op.Spec, cfg op.Config, edit picture.Edit) (*op.Step, error) {
	if in, _ := cfg.In.Lookup(spec.FieldName(spec.Reads[0], picture.Field(cfg))); in.DType == record.Float32 {
		spec.Cost /= float64(in.DType.Size())
	}
	return picture.Bind(spec, cfg, edit)
}

// bindColor binds an edit that is defined only for grey and RGB images.
func bindColor(spec op.Spec, cfg op.Config, pillow bool, apply func(e *retouch.Editor) error) (*op.Step, error) {
	check := func(f picture.Form) (picture.Form, error) {
		if f.Channels != 1 && f.Channels != 3 && f.Channels != record.AnyDim {
			return f, fmt.Errorf("%s needs an image of 1 or 3 channels, not %d; decode it as RGB", spec.Name, f.Channels)
		}
		if pillow {
			return f, picture.CheckPillow(f)
		}
		return f, nil
	}
	return bindImage(spec, cfg, picture.Edit{Out: check, Apply: func(d *picture.Draft) error {
		if _, err := check(d.Form()); err != nil {
			return err
		}
		e := retouch.Editor{Draft: d, Pillow: pillow}
		defer e.Flush()
		return apply(&e)
	}})
}
