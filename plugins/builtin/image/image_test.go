package image

import (
	"bytes"
	"image"
	"image/jpeg"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

func TestSpecsAreValid(t *testing.T) {
	if err := new(op.Catalog).Add("", Provider()); err != nil {
		t.Error(err)
	}
}

func TestMistakesAreRefusedBeforeAnyData(t *testing.T) {
	file, pixels := record.Type{Kind: record.Bytes}, record.TensorType(record.Uint8, record.Image, -1, -1, 3)
	for _, c := range []struct {
		in   record.Type
		step written
		want string
	}{
		{file, written{"resize", with{"size": 8}}, "decode it first"},
		{pixels, written{"decode", nil}, "needs bytes"},
		{pixels, written{"normalize", with{"mean": 0, "std": 1}}, "put image.to_float before it"},
		{pixels, written{"normalize", with{"mean": 0, "std": 0}}, "std must not be 0"},
		{record.TensorType(record.Float32, record.Image, 4, 4, 1), written{"normalize", with{"mean": []int{0, 0, 0}, "std": 1}}, "has 1 channels"},
		{record.TensorType(record.Uint8, record.NoRole, 3, 32, 32), written{"to_float", nil}, "1 to 4 channels"},
		{record.TensorType(record.Int64, record.Image, 4, 4, 3), written{"to_float", nil}, "uint8 or float32"},
		{pixels, written{"resize", with{"size": []int{1, 2, 3}}}, "height and width"},
		{pixels, written{"resize", with{"size": 8, "max_size": 8}}, "max_size"},
		{pixels, written{"random_resized_crop", with{"size": 8, "scale": []int{1, 0}}}, "the smaller first"},
		{pixels, written{"random_crop", with{"size": 8, "padding": []int{1, 2, 3}}}, "padding must be"},
		{pixels, written{"sanitize_boxes", nil}, "role boxes"},
	} {
		_, err := bindAll(op.Config{In: record.Schema{}.With("image", c.in)}, []written{c.step})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v on %s: %v; want %q", c.step, c.in, err, c.want)
		}
	}
}

func TestTheTrainingRecipeIsOneKernelOfKnownShape(t *testing.T) {
	var file bytes.Buffer
	if err := jpeg.Encode(&file, image.NewGray(image.Rect(0, 0, 40, 30)), nil); err != nil {
		t.Fatal(err)
	}
	s := sampleOf(record.NewBytes(withOrientation(file.Bytes(), 6)))
	steps := mustBind(t, s, written{"decode", with{"exif": true}}, written{"random_resized_crop", with{"size": []int{8, 6}}},
		written{"to_float", nil}, written{"normalize", with{"mean": 1, "std": 0.5}}, written{"channels_first", nil})
	fused, n := steps[0].Fuser.Fuse(steps)
	if out := steps[4].Out.String(); n != 5 || fused.Notes["decode#0"] != "region" || out != "{image: f32[3,8,6]}" {
		t.Errorf("%d steps fused, with notes %v and output %s", n, fused.Notes, out)
	}
	it := runOn(t, s, steps, n)
	if want := tensor(record.Planar, slices.Repeat([]float32{-2}, 3*8*6), 3, 8, 6); it.Err != nil || !it.Get("image").Equal(want) {
		t.Errorf("got %v, %v", it.Err, it.Get("image"))
	}
}

func TestEveryOperatorTakesExtremeSizes(t *testing.T) {
	for _, dims := range [][]int{{1, 1, 3}, {10000, 3, 3}, {3, 10000, 3}} {
		s := sampleOf(noise(new(op.NewRand(0, 0)), record.Image, dims...))
		s.Set("boxes", tensor(record.Boxes, []float32{0, 0, 1, 1}, 1, 4))
		for _, step := range []written{
			{"resize", with{"size": 8}}, {"resize", with{"size": 8, "max_size": 9}}, {"resize", with{"size": []int{1, 1}, "interpolation": "bicubic"}},
			{"center_crop", with{"size": 8}}, {"random_crop", with{"size": 8, "pad_if_needed": true, "padding_mode": "reflect"}},
			{"random_resized_crop", with{"size": 8}}, {"random_flip", with{"p": 1}}, {"grayscale", nil}, {"channels_first", nil},
			{"random_zoom_out", with{"p": 1}}, {"random_iou_crop", with{"sampler_options": 0.9}}, {"sanitize_boxes", nil},
		} {
			for _, chain := range [][]written{{step}, {{"to_float", nil}, step, {"normalize", with{"mean": 0, "std": 1}}}} {
				if it := runOn(t, s, mustBind(t, s, chain...), 1); it.Err != nil {
					t.Errorf("%v on %v: %v", chain, dims, it.Err)
				}
			}
		}
	}
}

func TestAfterBatchEveryImageGetsTheSameEdit(t *testing.T) {
	rng := op.NewRand(0, 0)
	batch := sampleOf(noise(&rng, record.Image, 3, 10, 12, 3))
	batch.Set("mask", noise(&rng, record.Mask, 3, 10, 12))
	chain := []written{{"random_resized_crop", with{"size": 7}}, {"random_flip", with{"p": 1}}, {"to_float", nil}, {"channels_first", nil}}
	steps, err := bindAll(op.Config{In: schemaOf(batch), Batched: true}, chain)
	if err != nil || !steps[3].Out.Equal(record.Schema{}.With("image", record.TensorType(record.Float32, record.Planar, 3, 3, 7, 7)).
		With("mask", record.TensorType(record.Uint8, record.Mask, 3, 7, 7))) {
		t.Fatal(err, steps)
	}
	for _, longest := range []int{1, 4} {
		got := runOn(t, batch, steps, longest)
		for i := range 3 {
			one := sampleOf(tensor(record.Image, row(batch.Get("image"), i), 10, 12, 3))
			one.Set("mask", tensor(record.Mask, row(batch.Get("mask"), i), 10, 12))
			for _, f := range runOn(t, one, mustBind(t, one, chain...), 1).Fields {
				if got.Err != nil || !bytes.Equal(row(got.Get(f.Name), i), f.Value.Data) {
					t.Errorf("%s %d differs in runs of %d: %v", f.Name, i, longest, got.Err)
				}
			}
		}
	}
}

func TestSanitizeRemovesLabelsAndMasksWithTheirBoxes(t *testing.T) {
	s := sampleOf(tensor(record.Image, make([]byte, 4), 2, 2, 1))
	s.Set("boxes", tensor(record.Boxes, []int64{0, 0, 0, 2, 0, 1, 2, 2, 1, 1, 3, 2}, 3, 4))
	s.Set("labels", tensor(record.BoxValues, []int64{7, 8, 9}, 3))
	s.Set("masks", tensor(record.Mask, []byte{1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3}, 3, 2, 2))
	got := runOn(t, s, mustBind(t, s, written{"sanitize_boxes", nil}), 1)
	for name, want := range map[string]record.Value{
		"boxes":  tensor(record.Boxes, []int64{0, 1, 2, 2}, 1, 4),
		"labels": tensor(record.BoxValues, []int64{8}, 1),
		"masks":  tensor(record.Mask, []byte{2, 2, 2, 2}, 1, 2, 2),
	} {
		if !got.Get(name).Equal(want) {
			t.Errorf("%s is %v (%v)", name, got.Get(name), got.Err)
		}
	}
}
