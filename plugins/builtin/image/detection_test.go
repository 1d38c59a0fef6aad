package image

import (
	"bytes"
	"cmp"
	"encoding/json"
	"image"
	"image/jpeg"
	"math"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

type detectionOracle struct {
	Height, Width int
	Boxes         []float32
	Fixed         []struct {
		Name   string
		Params with
		Mask   []int32
		Boxes  []float32
	}
	// Random holds the mean, and its standard error, of the result's height, width and box edges.
	Random map[string]struct{ Means, Errors []float64 }
}

func askTorchvision(t *testing.T) (want detectionOracle) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), cmp.Or(os.Getenv("CEDAR_PYTHON"), "python3"), "testdata/detection_oracle.py")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, &want)
	}
	if err != nil {
		t.Fatal(err)
	}
	return want
}

func TestMasksAndBoxesMoveAsInTorchvision(t *testing.T) {
	want := askTorchvision(t)
	ids := make([]int32, want.Height*want.Width)
	for i := range ids {
		ids[i] = int32(i)
	}
	s := sampleOf(tensor(record.Image, make([]byte, len(ids)), want.Height, want.Width, 1))
	s.Set("mask", tensor(record.Mask, ids, want.Height, want.Width))
	s.Set("boxes", tensor(record.Boxes, want.Boxes, len(want.Boxes)/4, 4))

	for _, c := range want.Fixed {
		got := runOn(t, s, mustBind(t, s, written{c.Name, c.Params}), 1)
		if boxes := record.Elements[float32](*got.Get("boxes")); got.Err != nil || !slices.Equal(boxes, c.Boxes) {
			t.Errorf("%s %v: the boxes are %v, want %v (%v)", c.Name, c.Params, boxes, c.Boxes, got.Err)
		}
		if !slices.Equal(record.Elements[int32](*got.Get("mask")), c.Mask) {
			t.Errorf("%s %v: the mask differs", c.Name, c.Params)
		}
	}
	s.Delete("mask")
	for name, c := range want.Random {
		for i, mean := range meanResult(t, s, written{name, nil}) {
			if math.Abs(mean-c.Means[i]) > 4.5*c.Errors[i]+1e-6 {
				t.Errorf("%s: statistic %d has the mean %.2f, want %.2f ± %.2f", name, i, mean, c.Means[i], c.Errors[i])
			}
		}
	}
}

func meanResult(t *testing.T, s record.Sample, step written) []float64 {
	t.Helper()
	const draws = 5000
	steps, means := mustBind(t, s, step), make([]float64, 2+s.Get("boxes").Shape.Len())
	for s.Seed = range uint64(draws) {
		got := runOn(t, s, steps, 1)
		shape := got.Get("image").Shape
		for i, x := range append([]float32{float32(shape.Dim(0)), float32(shape.Dim(1))}, record.Elements[float32](*got.Get("boxes"))...) {
			means[i] += float64(x) / draws
		}
	}
	return means
}

// A bright rectangle is marked by a mask and a box, which must still mark it once it is upright.
func TestMasksAndBoxesFollowEXIF(t *testing.T) {
	m := image.NewGray(image.Rect(0, 0, 48, 32))
	for i := range m.Pix {
		if image.Pt(i%48, i/48).In(image.Rect(8, 0, 24, 8)) {
			m.Pix[i] = 255
		}
	}
	var file bytes.Buffer
	if err := jpeg.Encode(&file, m, &jpeg.Options{Quality: 100}); err != nil {
		t.Fatal(err)
	}
	for orientation := 1; orientation <= 8; orientation++ {
		s := sampleOf(record.NewBytes(withOrientation(file.Bytes(), orientation)))
		s.Set("mask", tensor(record.Mask, m.Pix, 32, 48))
		s.Set("boxes", tensor(record.Boxes, []int64{8, 0, 24, 8}, 1, 4))
		got := runOn(t, s, mustBind(t, s, written{"decode", with{"annotated": "stored", "mode": "gray"}}), 1)
		upright, b := got.Get("image"), record.Elements[int64](*got.Get("boxes"))
		for i, level := range upright.Data {
			inBox := image.Pt(i%upright.Shape.Dim(1), i/upright.Shape.Dim(1)).In(image.Rect(int(b[0]), int(b[1]), int(b[2]), int(b[3])))
			if inBox != (level == 255) || got.Get("mask").Data[i] != level {
				t.Fatalf("orientation %d: pixel %d disagrees with the mask or the box %v", orientation, i, b)
			}
		}
	}
}

func TestAMaskAsTheFieldMovesAlone(t *testing.T) {
	s := sampleOf(tensor(record.Image, []byte{9}, 1, 1, 1))
	s.Set("mask", tensor(record.Mask, []int64{0, 255}, 1, 2))
	steps, err := bindAll(op.Config{In: schemaOf(s), Field: "mask"},
		[]written{{"resize", with{"size": []int{1, 4}}}, {"random_flip", with{"p": 1}}, {"center_crop", with{"size": []int{1, 6}}}})
	if err != nil {
		t.Fatal(err)
	}
	for _, longest := range []int{1, 3} {
		got := runOn(t, s, steps, longest)
		if !got.Get("mask").Equal(tensor(record.Mask, []int64{0, 255, 255, 0, 0, 0}, 1, 6)) || !got.Get("image").Equal(*s.Get("image")) {
			t.Errorf("got %v (%v)", got.Fields, got.Err)
		}
	}
}
