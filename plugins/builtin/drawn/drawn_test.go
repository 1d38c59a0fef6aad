package drawn

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"image"
	"image/png"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/record"
)

func applied(file []byte, ops ...Op) (result record.Value, err error) {
	err = Apply(file, ops, func(dtype record.DType, shape record.Shape) ([]byte, error) {
		result = record.Value{DType: dtype, Shape: shape, Data: record.NewAligned(shape.Len() * dtype.Size())}
		return result.Data, nil
	})
	return result, err
}

func TestEveryByteEqualsPillows(t *testing.T) {
	python := exec.Command(cmp.Or(os.Getenv("CEDAR_PYTHON"), "python3"), "testdata/oracle.py")
	python.Stderr = os.Stderr
	text, err := python.Output()
	if err != nil {
		t.Fatal(err)
	}
	var cases []struct {
		File, Want []byte
		Ops        []Op
		Shape      []int
	}
	if err := json.Unmarshal(text, &cases); err != nil || len(cases) == 0 {
		t.Fatal(err)
	}
	for i, c := range cases {
		got, err := applied(c.File, c.Ops...)
		if err != nil || !slices.Equal(got.Shape.Slice(), c.Shape) {
			t.Errorf("case %d, %.300s: got the shape %v, want %v: %v", i, mustJSON(t, c.Ops), got.Shape.Slice(), c.Shape, err)
			continue
		}
		wrong := 0
		for at, level := range c.Want {
			if got.Data[at] != level {
				wrong++
			}
		}
		if wrong > 0 {
			t.Errorf("case %d: %d of %d bytes differ after %.400s", i, wrong, len(c.Want), mustJSON(t, c.Ops))
		}
	}
}

func mustJSON(t testing.TB, ops []Op) []byte {
	text, err := json.Marshal(ops)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func smallFile(t testing.TB) []byte {
	var file bytes.Buffer
	if err := png.Encode(&file, image.NewGray(image.Rect(0, 0, 9, 7))); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestBadOperationsSayWhy(t *testing.T) {
	for want, o := range map[string]Op{
		`did you mean "crop"`:    {Name: "corp"},
		"has 1 arguments":        {Name: "crop", Args: []float64{1}},
		"from 1 to":              {Name: "resize", Args: []float64{0, 4}, Mode: "nearest"},
		`unknown mode "box"`:     {Name: "resize", Args: []float64{4, 4}, Mode: "box"},
		"must lie between":       {Name: "rotate", Args: []float64{1e99}},
		"fill has 2 values":      {Name: "rotate", Args: []float64{1}, Fill: []float64{1, 2}},
		"flatten the image":      {Name: "affine", Args: make([]float64, 6), Mode: "nearest"},
		"from 0 to 8":            {Name: "posterize", Args: []float64{9}},
		"put to_float first":     {Name: "normalize", Args: []float64{0, 1}},
		"does not lie in":        {Name: "erase", Args: []float64{5, 5, 5, 5}},
		"the rectangle takes 3":  {Name: "erase", Args: []float64{0, 0, 1, 1}, Values: []byte{1}},
		"for each of 3 channels": {Name: "lut", Values: make([]byte, 256)},
		"sides must be odd":      {Name: "gaussian_blur", Args: []float64{2, 3, 1}},
		"gives 1 or 3 channels":  {Name: "grayscale", Args: []float64{2}},
	} {
		if _, err := applied(smallFile(t), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", o, err, want)
		}
	}
}

func TestFailuresOfTheFileAndOfThePlaceComeBack(t *testing.T) {
	if _, err := applied(smallFile(t)[:45]); err == nil {
		t.Error("a file that is cut short was decoded")
	}
	full := errors.New("full")
	if err := Apply(smallFile(t), nil, func(record.DType, record.Shape) ([]byte, error) { return nil, full }); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
	if err := Apply(smallFile(t), nil, func(record.DType, record.Shape) ([]byte, error) { return make([]byte, 3), nil }); err == nil {
		t.Error("the result was put in too little memory")
	}
}

func FuzzOperations(f *testing.F) {
	for name, known := range operations {
		f.Add(name, "bilinear", []byte{1, 3, 3, 2, 1, 1, 0, 0}[:known.counts[0]], false)
	}
	file := smallFile(f)
	f.Fuzz(func(t *testing.T, name, mode string, numbers []byte, float bool) {
		ops := []Op{{Name: name, Mode: mode}}
		for _, n := range numbers {
			ops[0].Args = append(ops[0].Args, float64(int8(n)))
		}
		if float {
			ops = append([]Op{{Name: "to_tensor"}, {Name: "to_float"}}, ops...)
		}
		if _, err := applied(file, ops...); err != nil && strings.Contains(err.Error(), "panic") {
			t.Fatal(err)
		}
	})
}
