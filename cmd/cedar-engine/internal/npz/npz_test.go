package npz

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/record"
)

const dump = `
import sys, numpy
with numpy.load(sys.argv[1], allow_pickle=False) as arrays:
    for name, array in arrays.items():
        print(name, array.dtype, ascii(array.tolist()))
`

func TestNumPyReadsEveryForm(t *testing.T) {
	list := func(items ...record.Value) record.Value { return record.NewList(items) }
	object := func(name string, v record.Value) record.Value {
		return record.NewStruct(record.Field{Name: name, Value: v})
	}
	text, null := record.NewString, record.Value{}
	cases := []struct {
		name  string
		value record.Value
		want  string
	}{
		{"matrix", record.NewTensor([]float32{1, 2, 3, 4.5}, 2, 2), "matrix float32 [[1.0, 2.0], [3.0, 4.5]]"},
		{"valid", record.NewTensor([]bool{true, false}, 2), "valid bool [True, False]"},
		{"scalar", record.NewScalar[int64](1 << 60), "scalar int64 1152921504606846976"},
		{"empty", record.NewTensor([]uint16{}, 0, 4), "empty uint16 []"},
		{"text", text("né"), `text <U2 'n\xe9'`},
		{"key", list(text("a"), text("😀b"), text(""), text("\xff")), `key <U2 ['a', '\U0001f600b', '', '\udcff']`},
		{"zero", list(text("a\x00")), "zero uint8 [97, 0]\nzero.offsets int64 [0, 2]"},
		{"raw", list(record.NewBytes([]byte{1, 0}), record.NewBytes(nil)), "raw uint8 [1, 0]\nraw.offsets int64 [0, 2, 2]"},
		{"boxes", list(record.NewTensor([]int8{1, -2}, 1, 2), record.NewTensor([]int8{}, 0, 2)),
			"boxes int8 [1, -2]\nboxes.offsets int64 [0, 2, 2]\nboxes.shapes int64 [[1, 2], [0, 2]]"},
		{"score", list(null, record.NewScalar(0.5)), "score float64 [0.0, 0.5]\nscore.null bool [True, False]"},
		{"mixed", list(text("x"), list(record.NewScalar[int32](7))), "mixed int64 2\nmixed.0 <U1 'x'\nmixed.1 int32 [7]"},
		{"none", null, "none uint8 []"},
		{"meta", object("size", record.NewScalar(0.5)), "meta.size float64 0.5"},
		{"turns", list(object("text", text("a")), object("text", object("url", text("b")))),
			"turns.text <U1 ['a', '']\nturns.text.null bool [False, True]\nturns.text.url <U1 ['', 'b']\nturns.text.url.null bool [True, False]"},
	}
	var fields []record.Field
	var want strings.Builder
	for _, c := range cases {
		fields = append(fields, record.Field{Name: c.name, Value: c.value})
		want.WriteString(c.want + "\n")
	}
	path := filepath.Join(t.TempDir(), "batch.npz")
	if err := WriteFile(path, fields); err != nil {
		t.Fatal(err)
	}
	got, err := exec.Command(cmp.Or(os.Getenv("CEDAR_PYTHON"), "python3"), "-c", dump, path).CombinedOutput()
	if err != nil || string(got) != want.String() {
		t.Errorf("NumPy read (%v):\n%s\nwant:\n%s", err, got, &want)
	}
}

func TestAClashOfNamesLeavesNoFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "batch.npz")
	err := WriteFile(path, []record.Field{
		{Name: "a", Value: record.NewList([]record.Value{record.NewBytes([]byte{1})})},
		{Name: "a.offsets", Value: record.NewScalar[int64](1)},
	})
	if _, statErr := os.Stat(path); err == nil || statErr == nil {
		t.Errorf("got %v, and the file: %v", err, statErr)
	}
}
