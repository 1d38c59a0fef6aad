//go:build cgo

package image

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/image/internal/jpegtest"
)

func pick[T any](rng *op.Rand, choices ...T) T { return choices[rng.Below(len(choices))] }

func anyStep(rng *op.Rand) written {
	size := pick(rng, []int{1 + rng.Below(70)}, []int{1 + rng.Below(70), 1 + rng.Below(90)})
	scaling := with{"size": size, "interpolation": pick(rng, "nearest", "bilinear", "bicubic"), "antialias": rng.Chance(0.8)}
	return pick(rng,
		written{"resize", scaling}, written{"random_resized_crop", scaling}, written{"center_crop", with{"size": size}},
		written{"random_crop", with{"size": 1 + rng.Below(30)}},
		written{"random_crop", with{"size": size, "pad_if_needed": true, "padding": rng.Below(4), "padding_mode": pick(rng, "constant", "reflect")}},
		written{"random_zoom_out", with{"fill": 1, "side_range": []float64{1, 2}}}, written{"random_iou_crop", nil}, written{"sanitize_boxes", nil},
		written{"random_flip", nil}, written{"random_flip", with{"direction": "vertical"}},
		written{"grayscale", with{"num_output_channels": pick(rng, 1, 3)}}, written{"to_float", nil},
		written{"normalize", with{"mean": 0.4, "std": 0.3}}, written{"channels_first", nil},
		written{"normalize", with{"mean": []float64{0.4, 0.5, 0.6}, "std": []float64{0.3, 0.2, 0.1}}},
	)
}

// anySample returns an image, encoded or not, perhaps with a mask and boxes, and the steps that it needs first.
func anySample(rng *op.Rand) (s record.Sample, chain []written) {
	form := jpegtest.AnyForm(rng, 150, 110)
	switch rng.Below(5) {
	case 0:
		s = sampleOf(noise(rng, record.Image, form.Height, form.Width, form.Channels))
	case 1:
		s = sampleOf(noise(rng, record.Planar, form.Channels, form.Height, form.Width))
	default:
		file := withOrientation(jpegtest.Encode(rng, form), 1+rng.Below(8))
		if rng.Chance(0.25) {
			file = jpegtest.Damage(rng, file)
		}
		s = sampleOf(record.NewBytes(file))
		chain = []written{{"decode", with{"exif": rng.Chance(0.7), "annotated": "stored", "mode": pick(rng, "rgb", "rgb", "gray", "rgb_alpha"), "max_pixels": 1 << 16}}}
	}
	if s.Seed = rng.Uint64(); rng.Chance(0.3) {
		s.Set("mask", noise(rng, record.Mask, 2, form.Height, form.Width))
		s.Set("boxes", tensor(record.Boxes, []float32{0, 0.5, float32(form.Width) / 2, float32(form.Height), 1, 1, 9, 9}, 2, 4))
		s.Set("points", tensor(record.Keypoints, []float32{0, 0.5, 2, 7, 3, 1}, 2, 1, 3))
		s.Set("label", record.NewScalar(int64(1)))
	}
	return s, chain
}

func TestFusedEqualsOneByOne(t *testing.T) {
	failures := 0
	for seed := range uint64(2500) {
		rng := op.NewRand(seed, 0)
		s, chain := anySample(&rng)
		original := s.Clone()
		var steps []*op.Step
		for want := 2 + rng.Below(6); len(steps) < want; {
			longer := append(chain[:len(chain):len(chain)], anyStep(&rng))
			if bound, err := bindAll(op.Config{In: schemaOf(s)}, longer); err == nil {
				chain, steps = longer, bound
			}
		}
		want := runOn(t, s, steps, 1)
		if want.Err != nil {
			failures++
		}
		for _, longest := range []int{2, 3, len(steps)} {
			if problem := differ(runOn(t, s, steps, longest), want, steps[len(steps)-1].Out); problem != "" {
				t.Fatalf("seed %d, %v in runs of %d: %s", seed, chain, longest, problem)
			}
		}
		for _, f := range original.Fields {
			if !s.Get(f.Name).Equal(f.Value) {
				t.Fatalf("seed %d, %v: the shared field %s was written to", seed, chain, f.Name)
			}
		}
	}
	if failures < 50 || failures > 1000 {
		t.Errorf("%d chains failed, so the test is too one-sided", failures)
	}
}

func TestADraftIsTheSameInAnyRunsAndLeavesTargetsAlone(t *testing.T) {
	reduced := 0
	for seed := range uint64(1200) {
		rng := op.NewRand(seed, 0)
		s, chain := anySample(&rng)
		if chain == nil {
			continue
		}
		for range rng.Below(3) {
			crop := with{"size": 20 + rng.Below(50)}
			chain = append(chain, pick(&rng, written{"center_crop", crop}, written{"random_crop", crop}, written{"random_flip", nil}))
		}
		scaling := with{"size": 1 + rng.Below(16), "interpolation": pick(&rng, "bilinear", "bicubic")}
		chain = append(chain, written{pick(&rng, "resize", "random_resized_crop"), scaling}, anyStep(&rng))
		whole, err := bindAll(op.Config{In: schemaOf(s)}, chain)
		if err != nil {
			continue
		}
		steps, _ := bindDrafted(schemaOf(s), chain, len(chain)-1)
		want, out := runOn(t, s, steps, 1), steps[len(steps)-1].Out
		for _, longest := range []int{2, 3, len(steps)} {
			if problem := differ(runOn(t, s, steps, longest), want, out); problem != "" {
				t.Fatalf("seed %d, %v in runs of %d: %s", seed, chain, longest, problem)
			}
		}
		plain := runOn(t, s, whole, len(whole))
		if image := plain.Get("image"); plain.Err == nil && want.Err == nil && !image.Equal(*want.Get("image")) {
			image.Data = want.Get("image").Data
			reduced++
		}
		if problem := differ(want, plain, out); problem != "" {
			t.Fatalf("seed %d, %v against no draft: %s", seed, chain, problem)
		}
	}
	if reduced < 100 {
		t.Errorf("only %d images were reduced", reduced)
	}
}

func differ(got, want op.Item, declared record.Schema) string {
	if got.FailedStep != want.FailedStep || fmt.Sprint(got.Err) != fmt.Sprint(want.Err) || strings.Contains(fmt.Sprint(got.Err), "panic") {
		return fmt.Sprintf("it failed in %q with %v; one by one in %q with %v", got.FailedStep, got.Err, want.FailedStep, want.Err)
	}
	if want.Err != nil {
		return ""
	}
	for _, f := range want.Fields {
		if v := got.Get(f.Name); !v.Equal(f.Value) || v.Marks != f.Value.Marks {
			return "field " + f.Name + " differs"
		}
		if t := declared.Fields[f.Name]; t.Conflicts(f.Value.Type()) || t.Role != f.Value.Role {
			return fmt.Sprintf("field %s is %s, but was declared %s", f.Name, f.Value.Type(), t)
		}
	}
	return ""
}
