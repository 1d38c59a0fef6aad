package deferred

import (
	"bytes"
	"encoding/json"
	"image"
	"image/jpeg"
	"slices"
	"testing"
)

// Python's tests compare pixels with Pillow's. This holds a job to its own part of the output.
func FuzzJobWritesOnlyItsResult(f *testing.F) {
	var file bytes.Buffer
	if err := jpeg.Encode(&file, image.NewRGBA(image.Rect(0, 0, 4, 2)), nil); err != nil {
		f.Fatal(err)
	}
	f.Add(`{"shape": [2, 4, 3], "result": [8, 24]}`)
	f.Add(`{"shape": [3, 2, 4], "result": [8, 96], "operations": [{"name": "to_tensor"}, {"name": "to_float"}]}`)
	f.Add(`{"shape": [4, 2, 3], "result": [8, 24]}`)
	f.Add(`{"shape": [2, 4, 3], "result": [120, 24]}`)
	f.Add(`{"shape": [2, 4, 3], "result": [-1, 24], "file": [9223372036854775807, 2]}`)
	f.Add(`{"shape": [2, 4, 3], "result": [0, 24], "operations": [{"name": "lut", "data": [1, 768]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		const untouched = 0xaa
		j := job{File: span{0, file.Len()}}
		if json.Unmarshal([]byte(text), &j) != nil {
			return
		}
		output := bytes.Repeat([]byte{untouched}, 128)
		failure := computeAll([]job{j}, file.Bytes(), output, 1)[0]
		result, err := j.Result.in(output)
		switch {
		case err != nil && failure == "":
			t.Fatalf("a result at %v was accepted", j.Result)
		case failure == "" && len(j.Operations) == 0 && (!slices.Equal(j.Shape, []int{2, 4, 3}) || slices.Max(result) != 0):
			t.Fatalf("a black image became %v of shape %v", result, j.Shape)
		}
		copy(result, bytes.Repeat([]byte{untouched}, len(result)))
		if bytes.Count(output, []byte{untouched}) != len(output) {
			t.Fatalf("the job wrote outside %v: %v", j.Result, output)
		}
	})
}
