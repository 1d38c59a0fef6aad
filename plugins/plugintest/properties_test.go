package plugintest_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// One pixel, and no expectation: whatever is caught is caught by the checks and their probes.
const onePixel = "- {input: {image: {uint8: [[[9]]]}, label: 1}, output: {}}"

func pixels(it *op.Item) []byte { return it.Get("image").Data }

func random(it *op.Item) *op.Rand { return new(op.NewRand(it.Seed, 0)) }

func keepRow(it *op.Item, row int) error {
	v := it.Get("image")
	width, channels := v.Shape.Dim(1), v.Shape.Dim(2)
	v.Data, v.Shape = v.Data[row*width*channels:][:width*channels], record.Dims(1, width, channels)
	return nil
}

func TestTrueClaimsPass(t *testing.T) {
	wantReport(t, runCases(t, tester(imageSpec(op.Traits{Deterministic: true, Pointwise: true}), stateless(invert)), onePixel), 0,
		"ok    aug: is deterministic", "ok    aug: is pointwise", "µs per sample of 49 KiB", "7 passed")

	maybeInvert := func(it *op.Item, cfg op.Config) error {
		if random(it).Chance(0.5) {
			return invert(it, cfg)
		}
		return nil
	}
	wantReport(t, runCases(t, tester(imageSpec(op.Traits{Pointwise: true}), stateless(maybeInvert)), onePixel), 0, "is pointwise")

	randomRow := func(it *op.Item, _ op.Config) error {
		return keepRow(it, random(it).Below(it.Get("image").Shape.Dim(0)))
	}
	wantReport(t, runCases(t, tester(imageSpec(op.Traits{Crops: true}), stateless(randomRow)), onePixel), 0, "only crops")
}

func TestStateIsCaught(t *testing.T) {
	instances := byte(0)
	for name, c := range map[string]struct {
		maker func() work
		want  string
	}{
		"a counter": {func() work {
			n := byte(0)
			return func(it *op.Item, _ op.Config) error { n++; pixels(it)[0] += n; return nil }
		}, "FAIL  aug: gives the same result twice"},
		"the sample before": {func() work {
			var last byte
			return func(it *op.Item, _ op.Config) error { last, pixels(it)[0] = pixels(it)[0], last; return nil }
		}, "keeps state between samples"},
		"a running maximum": {func() work {
			var top byte
			return func(it *op.Item, _ op.Config) error {
				top = max(top, slices.Max(pixels(it)))
				pixels(it)[0] = top
				return nil
			}
		}, "keeps state between samples"},
		"the first sample": {func() work {
			size := 0
			return func(it *op.Item, _ op.Config) error {
				if size == 0 {
					size = len(pixels(it))
				}
				pixels(it)[0] = byte(size)
				return nil
			}
		}, "FAIL  aug: gives the same result in a fresh instance"},
		"a set-up that varies": {func() work {
			instances++
			n := instances
			return func(it *op.Item, _ op.Config) error { pixels(it)[0] = n; return nil }
		}, "Make the set-up depend on parameters and assets alone"},
	} {
		t.Run(name, func(t *testing.T) {
			wantReport(t, runCases(t, tester(imageSpec(op.Traits{Deterministic: true}), c.maker), onePixel), 1, c.want)
		})
	}
}

func TestFalseClaimsAreCaught(t *testing.T) {
	sameType, floats := imageSpec(op.Traits{}), imageSpec(op.Traits{})
	sameType.Writes[0].SameType, floats.Writes[0].DType = true, record.Float32
	firstRow := func(it *op.Item, _ op.Config) error { return keepRow(it, 0) }
	mirror := func(it *op.Item, _ op.Config) error { slices.Reverse(pixels(it)); return nil }
	for name, c := range map[string]struct {
		spec op.Spec
		work work
		want string
	}{
		"rarely random": {imageSpec(op.Traits{Deterministic: true}), func(it *op.Item, cfg op.Config) error {
			if random(it).Chance(0.02) {
				return invert(it, cfg)
			}
			return nil
		}, "Declare it random"},
		"mirror as pointwise": {imageSpec(op.Traits{Pointwise: true}), mirror, "Remove `pointwise`"},
		"crop as pointwise":   {imageSpec(op.Traits{Pointwise: true}), firstRow, "u8[23,31,1] became u8[1,31,1]"},
		"contrast as pointwise": {imageSpec(op.Traits{Pointwise: true}), func(it *op.Item, _ op.Config) error {
			low := slices.Min(pixels(it))
			for i := range pixels(it) {
				pixels(it)[i] -= low
			}
			return nil
		}, "gave another result at row"},
		"fails on black": {imageSpec(op.Traits{Pointwise: true}), func(it *op.Item, _ op.Config) error {
			if slices.Max(pixels(it)) == 0 {
				return errors.New("too dark")
			}
			return nil
		}, "other pixels made it fail: too dark"},
		"mirror as crop": {imageSpec(op.Traits{Crops: true}), mirror, "not a rectangle of the input's pixels"},
		"crop by content": {imageSpec(op.Traits{Crops: true}), func(it *op.Item, _ op.Config) error {
			return keepRow(it, int(pixels(it)[0])%it.Get("image").Shape.Dim(0))
		}, "the rectangle depends on the pixels' values"},
		"another shape": {sameType, firstRow, "went from u8[23,31,1] to u8[1,31,1]"},
		"another dtype": {floats, invert, "declared as f32[...], but is u8[1,1,1]"},
		"an undeclared write": {imageSpec(op.Traits{}), func(it *op.Item, _ op.Config) error {
			it.Set("label", record.NewScalar[int64](2))
			return nil
		}, `field "label" was written, but is not declared`},
	} {
		t.Run(name, func(t *testing.T) {
			wantReport(t, runCases(t, tester(c.spec, stateless(c.work)), onePixel), 1, c.want)
		})
	}
}
