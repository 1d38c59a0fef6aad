package wasmhost_test

import (
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/wasmhost"
	"github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmtest"
)

const examples = "../examples/plugins/"

func invertModule(t testing.TB) []byte { return wasmtest.C(t, examples+"c-invert/invert.c") }

// expectPixels runs a step on images of several sizes, and compares each value with want's.
func expectPixels(t *testing.T, step *op.Step, want func(seed uint64, size record.Shape, x, y int, v uint8) uint8) {
	t.Helper()
	images := []record.Value{image(1, 1), image(0, 5), image(9, 31), image(224, 224), image(400, 300), image(40, 3)}
	for i, it := range run(t, chunkOf("image", images...), step).Items {
		expected := images[i].Clone()
		for j, v := range expected.Data {
			width := expected.Shape.Dim(1)
			expected.Data[j] = want(it.Seed, expected.Shape, j/3%width, j/3/width, v)
		}
		if it.Err != nil || !it.Get("image").Equal(expected) {
			t.Errorf("the image of %s is wrong (error: %v)", expected.Type(), it.Err)
		}
	}
}

func TestCInvert(t *testing.T) {
	step := bind(t, load(t, invertModule(t), wasmhost.Options{}), "invert", nil)
	expectPixels(t, step, func(_ uint64, _ record.Shape, _, _ int, v uint8) uint8 { return 255 - v })
}

func TestRustCutout(t *testing.T) {
	step := bind(t, load(t, wasmtest.Rust(t, examples+"rust-cutout"), wasmhost.Options{}), "cutout", params{"size": 20})
	if step.Deterministic {
		t.Error("cutout claims to be deterministic")
	}
	expectPixels(t, step, func(seed uint64, size record.Shape, x, y int, v uint8) uint8 {
		r := op.NewRand(seed, op.Salt("cutout"))
		left, top := r.Below(size.Dim(1)), r.Below(size.Dim(0))
		if x >= left && x < left+20 && y >= top && y < top+20 {
			return 0
		}
		return v
	})
}

func TestRustSolarize(t *testing.T) {
	step := bind(t, load(t, wasmtest.Rust(t, examples+"rust-solarize"), wasmhost.Options{}), "solarize", params{"threshold": 99})
	if !step.Deterministic || !step.Pointwise {
		t.Errorf("solarize has the traits %+v", step.Traits)
	}
	expectPixels(t, step, func(_ uint64, _ record.Shape, _, _ int, v uint8) uint8 {
		if v >= 99 {
			return 255 - v
		}
		return v
	})
}
