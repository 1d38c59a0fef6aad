package augment

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
)

var jitterAll = step("image.color_jitter", params{"brightness": 0.1, "contrast": 0.1, "saturation": 0.1, "hue": 0.1})

var imageSteps = []use{
	jitterAll,
	step("image.color_jitter", params{"brightness": 0.5, "hue": 0.5}),
	step("image.photometric_distort", nil),
	step("image.random_grayscale", params{"p": 0.5}),
	step("image.gaussian_blur", params{"kernel_size": 11}),
	step("image.gaussian_blur", params{"kernel_size": []int{41, 3}, "sigma": 9}),
	step("image.random_erasing", params{"value": 0.5}),
	step("image.random_erasing", params{"value": "random"}),
	step("image.pad", params{"padding": []int{1, 2}, "padding_mode": "reflect"}),
	step("image.rand_augment", params{"num_ops": 4}),
	step("image.trivial_augment_wide", params{"interpolation": "bilinear", "fill": 1}),
}

// moreSteps has a digest of its own, so that the first one stays that of the first release.
var moreSteps = []use{
	step("image.random_rotation", params{"degrees": 180, "expand": true}),
	step("image.random_affine", params{"degrees": 20, "translate": []float64{0.2, 0.1}, "scale": []float64{0.5, 2}, "shear": 9, "interpolation": "bilinear"}),
	step("image.random_perspective", params{"distortion_scale": 1, "fill": 1}),
	step("image.random_invert", nil),
	step("image.random_solarize", params{"threshold": 0.5}),
	step("image.random_posterize", params{"bits": 3}),
	step("image.random_autocontrast", nil),
	step("image.random_equalize", nil),
	step("image.random_adjust_sharpness", params{"sharpness_factor": 1.7}),
	step("image.random_erasing", params{"value": "random_color", "count": []int{1, 3}}),
	step("image.auto_augment", params{"policy": "svhn"}),
	step("image.augmix", nil),
}

// pillowSteps take only uint8.
var pillowSteps = []use{
	step("image.color_jitter", params{"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.4, "pillow": true}),
	step("image.random_rotation", params{"degrees": 40, "interpolation": "bicubic", "pillow": true}),
	step("image.random_perspective", params{"pillow": true}),
	step("image.rand_augment", params{"pillow": true}),
	step("image.timm_augment", params{"config": "rand-m9-mstd0.5-inc1-n4"}),
	step("image.timm_augment", params{"config": "rand-t3aw-mstd101-mmax20-m20"}),
	step("image.timm_augment", params{"config": "augmix-m5"}),
}

func stepsFor(f picture.Format) []use {
	if f.DType == record.Uint8 {
		return slices.Concat(imageSteps, moreSteps, pillowSteps)
	}
	return slices.Concat(imageSteps, moreSteps)
}

func TestSpecsAreValid(t *testing.T) {
	if err := new(op.Catalog).Add("", Provider()); err != nil {
		t.Fatal(err)
	}
}

func TestAnySizeAndLayoutGivesTheSamePixels(t *testing.T) {
	for _, f := range formats {
		for _, u := range stepsFor(f) {
			for _, size := range [][3]int{{1, 1, 60}, {2, 5, 60}, {37, 41, 30}, {10000, 3, 3}, {3, 10000, 3}} {
				if u.params["expand"] != nil && size[0]*size[1] > 10000 {
					continue // The result would be huge.
				}
				image, n := noise(f, size[0], size[1]), size[2]
				interleaved, split := u.run(t, sampleOf(image), n), u.run(t, sampleOf(planar(image)), n)
				for i := range n {
					if !planar(*interleaved[i].Get("image")).Equal(*split[i].Get("image")) {
						t.Fatalf("%v on %v depends on the layout, with seed %d", u, image.Type(), i)
					}
				}
			}
		}
	}
}

func TestFusedEqualsUnfused(t *testing.T) {
	rng := op.NewRand(1, 2)
	for trial := range 200 {
		f := formats[trial%len(formats)]
		choices := stepsFor(f)
		s := sampleOf(noise(f, 1+rng.Below(70), 1+rng.Below(70)))
		var steps []*op.Step
		for i := range 4 {
			bound, err := choices[rng.Below(len(choices))].bind(fmt.Sprint(trial, i), record.Schema{Open: true})
			if err != nil {
				t.Fatal(err)
			}
			steps = append(steps, bound)
		}
		fused, n := steps[0].Fuser.Fuse(steps)
		if n != len(steps) {
			t.Fatalf("only %d steps fuse", n)
		}
		oneByOne := op.KernelFunc(func(ctx context.Context, c *op.Chunk) error {
			for _, step := range steps {
				if err := step.Kernel.Run(ctx, c); err != nil {
					return err
				}
			}
			return nil
		})
		want := runSeeds(t, oneByOne, s, 4)
		for i, got := range runSeeds(t, fused.Kernel, s, 4) {
			if got.Err != nil || !got.Get("image").Equal(*want[i].Get("image")) {
				t.Fatalf("trial %d, seed %d differs: %v", trial, i, got.Err)
			}
		}
	}
}

// A checkpoint may resume on another CPU, or under another build. The oracle tests say whether the pixels are right.
func TestBitsAreTheSameEverywhere(t *testing.T) {
	digest := sha256.New()
	for _, u := range imageSteps {
		for _, f := range formats {
			for _, it := range u.run(t, sampleOf(noise(f, 37, 41)), 40) {
				digest.Write(it.Get("image").Data)
			}
		}
	}
	if got, want := fmt.Sprintf("%.8x", digest.Sum(nil)), "ed7619cc74c51cb3"; got != want {
		t.Errorf("the digest is %s, not %s", got, want)
	}
}

func TestBitsOfMoreStepsAreTheSameEverywhere(t *testing.T) {
	digest := sha256.New()
	for _, f := range formats {
		for _, u := range stepsFor(f)[len(imageSteps):] {
			for _, it := range u.run(t, sampleOf(noise(f, 37, 41)), 40) {
				digest.Write(it.Get("image").Data)
			}
		}
	}
	if got, want := fmt.Sprintf("%.8x", digest.Sum(nil)), "38ef6ecb7d9f7690"; got != want {
		t.Errorf("the digest is %s, not %s", got, want)
	}
}

func FuzzTimmConfig(f *testing.F) {
	for _, config := range []string{"rand-m9-mstd0.5-inc1", "rand-n15-tweights", "v0r-mstd2", "3a", "augmix-m5-w4-d2-a0.5-b1", "rand-m99-mmax99-t3a"} {
		f.Add(config)
	}
	s := sampleOf(noise(formats[0], 5, 6))
	f.Fuzz(func(t *testing.T, config string) {
		u := step("image.timm_augment", params{"config": config})
		if _, err := u.bind("id", schemaOf(s)); err == nil {
			u.run(t, s, 8)
		}
	})
}

func TestJitterIsPointwiseOnlyWithoutContrast(t *testing.T) {
	s := sampleOf(noise(formats[0], 4, 4))
	if jitterAll.mustBind(t, s).Pointwise || !imageSteps[1].mustBind(t, s).Pointwise {
		t.Error("contrast, and nothing else, needs the whole image")
	}
}

func TestBlurKeepsAFlatImageSmallerThanItsKernel(t *testing.T) {
	flat := record.NewTensor(slices.Repeat([]uint8{200}, 6), 2, 3, 1)
	for _, it := range step("image.gaussian_blur", params{"kernel_size": 23}).run(t, sampleOf(flat), 20) {
		if got := it.Get("image").Data; !slices.Equal(got, flat.Data) {
			t.Fatal(got)
		}
	}
}

func TestPadMovesMasksAndBoxes(t *testing.T) {
	mask, boxes := record.NewTensor([]uint8{1, 2}, 1, 2), record.NewTensor([]float32{0, 0, 2, 1}, 1, 4)
	mask.Role, boxes.Role = record.Mask, record.Boxes
	s := sampleOf(record.NewTensor([]uint8{5, 6}, 1, 2, 1), record.Field{Name: "mask", Value: mask}, record.Field{Name: "boxes", Value: boxes})
	it := step("image.pad", params{"padding": []int{2, 1, 0, 0}, "fill": 9}).run(t, s, 1)[0]
	got := fmt.Sprintf("%d %d %v", it.Get("image").Data, it.Get("mask").Data, floats(it.Get("boxes").Data))
	if want := "[9 9 9 9 9 9 5 6] [0 0 0 0 0 0 1 2] [2 1 4 2]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNormalsFollowTheBellIntoItsTails(t *testing.T) {
	const n = 1 << 20
	rng, limits := op.NewRand(5, 6), []float64{-3.7, -3, -2, -0.1, 0, 0.3, 1, 2.5, 3.5, 4}
	below := make([]float64, len(limits))
	for range n {
		x := normals().draw(&rng)
		for i, limit := range limits {
			if x < limit {
				below[i]++
			}
		}
	}
	for i, limit := range limits {
		if p := math.Erfc(-limit/math.Sqrt2) / 2; math.Abs(below[i]-n*p) > 4*math.Sqrt(n*p*(1-p)) {
			t.Errorf("%v draws lie below %v, not about %.0f", below[i], limit, n*p)
		}
	}
}

func TestBetaHasItsMeanAndVariance(t *testing.T) {
	const n = 20000
	for _, alpha := range []float64{1e-6, 0.2, 1, 8} {
		rng, mean, variance := op.NewRand(3, 4), 0.0, 0.0
		for range n {
			x := symmetricBeta(&rng, alpha)
			mean, variance = mean+x/n, variance+(x-0.5)*(x-0.5)/n
		}
		if want := 1 / (8*alpha + 4); !(math.Abs(mean-0.5) < 0.01 && math.Abs(variance/want-1) < 0.04) {
			t.Errorf("Beta(%v) has the mean %v and the variance %v, not %v", alpha, mean, variance, want)
		}
	}
}

func TestBadStepsSayWhy(t *testing.T) {
	image := schemaOf(sampleOf(noise(formats[0], 4, 4)))
	batch := schemaOf(batchOf(formats[0], 0, 1))
	views := step("views", nil, jitterAll)
	for _, c := range []struct {
		use
		in   record.Schema
		want string
	}{
		{step("image.color_jitter", params{"hue": -0.1}), image, "hue must not be negative"},
		{step("image.color_jitter", params{"contrast": []int{2, 1}}), image, "rising order"},
		{jitterAll, schemaOf(sampleOf(noise(picture.Format{DType: record.Uint8, Channels: 4}, 4, 4))), "1 or 3 channels"},
		{jitterAll, schemaOf(sampleOf(record.NewBytes(nil))), "decode it first"},
		{step("image.gaussian_blur", params{"kernel_size": 4}), image, "odd"},
		{step("image.gaussian_blur", params{"kernel_size": 3, "sigma": 0}), image, "sigma must be above 0"},
		{step("image.random_erasing", params{"value": "noise"}), image, "the word random"},
		{step("image.random_erasing", params{"value": []int{1, 2}}), image, "2 values, but the image has 3 channels"},
		{step("image.pad", params{"padding": -2}), image, "leaves none"},
		{step("image.rand_augment", params{"magnitude": 31}), image, "below num_magnitude_bins"},
		{step("image.rand_augment", nil), image.With("where", record.Type{Role: record.Boxes}), `boxes in field "where"`},
		{step("image.random_rotation", params{"degrees": -3}), image, "not negative"},
		{step("image.random_rotation", params{"degrees": 3, "center": 1}), image, "x and y"},
		{step("image.random_rotation", params{"degrees": 3, "interpolation": "bicubic"}), image, "only with `pillow: true`"},
		{step("image.random_affine", params{"degrees": 3, "shear": []int{1, 2, 3}}), image, "shear must be"},
		{step("image.random_affine", params{"degrees": 3, "translate": 0.1}), image, "two numbers"},
		{step("image.random_perspective", params{"fill": []int{1, 2}}), image, "fill has 2 values"},
		{step("image.random_erasing", params{"count": []int{2, 1}}), image, "rising order"},
		{pillowSteps[0], schemaOf(sampleOf(noise(formats[2], 4, 4))), "before image.to_float"},
		{step("image.timm_augment", params{"config": "rnd-m9"}), image, `did you mean "rand"`},
		{step("image.timm_augment", params{"config": "rand-mst0.5"}), image, `did you mean "mstd"`},
		{step("image.timm_augment", params{"config": "rand-m9.5"}), image, "whole number"},
		{step("image.timm_augment", params{"config": "rand-p2"}), image, "from 0 to 1"},
		{step("image.timm_augment", params{"config": "rand-n16-tweights"}), image, "only 15 have a weight"},
		{step("image.timm_augment", params{"config": "rand", "operations": "Rotat"}), image, `did you mean "Rotate"`},
		{step("image.timm_augment", params{"config": "v0"}), image.With("where", record.Type{Role: record.Boxes}), `boxes in field "where"`},
		{step("image.mixup", nil), batch, "num_classes is required"},
		{step("image.cutmix", params{"labels": "labels"}), batch, `did you mean "label"`},
		{step("random_apply", nil), image, "at least one step"},
		{step("random_apply", nil, views), image, `only some samples would have the field "image"`},
		{step("random_choice", params{"p": []int{1, 2}}, jitterAll), image, "one weight for each"},
		{step("random_choice", params{"p": 0}, jitterAll), image, "positive"},
		{step("views", params{"names": []string{"a", "a"}}, jitterAll), image, "different names"},
		{views, image.With("image_1", record.Type{}), `already is a field "image_1"`},
	} {
		if _, err := c.bind("id", c.in); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: got %v, want %q", c.use, err, c.want)
		}
	}
}
