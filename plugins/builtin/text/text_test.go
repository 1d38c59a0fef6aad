package text

import (
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/matrix"
)

type params = map[string]any

const tinyModel = `"model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2, "<s>": 3, "far": 70000}, "merges": ["a b"]}`

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func bind(o op.Operator, path string, given params) (*op.Step, error) {
	all := params{"path": path}
	maps.Copy(all, given)
	checked, err := op.NewParams(o.Spec.Params, all)
	if err != nil {
		return nil, err
	}
	return o.Bind(op.Config{ID: "step", Params: checked, In: record.Schema{Open: true}})
}

func run(t *testing.T, step *op.Step, v record.Value) *op.Item {
	t.Helper()
	c := &op.Chunk{Items: make([]op.Item, 1)}
	c.Items[0].Set(step.Reads[0], v)
	if err := step.Kernel.Run(t.Context(), c); err != nil {
		t.Fatal(err)
	}
	return &c.Items[0]
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestUnsupportedPartsAreNamed(t *testing.T) {
	for part, want := range map[string]string{
		`"normalizer": {"type": "Sequence", "normalizers": [{"type": "Nmt"}]}`:  `normalizer "Nmt"`,
		`"normalizer": {"type": "Replace", "pattern": {"Regex": "a+"}}`:         "`a+`",
		`"normalizer": {"type": "Precompiled", "precompiled_charsmap": "AAAA"}`: "damaged",
		`"pre_tokenizer": {"type": "UnicodeScripts"}`:                           `"UnicodeScripts"`,
		`"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "(?m)a"}}`:     "`(?m)a`",
		`"post_processor": {"type": "Other"}`:                                   `post-processor "Other"`,
		`"model": {"dropout": 0.1}`:                                             "dropout",
		`"model": {"merges": ["a c"]}`:                                          `merges "a" and "c"`,
		`"model": null`:                                                         "no model",
		`"version": "2.0"`:                                                      `version "2.0"`,
	} {
		_, err := bind(tokenize(), write(t, "{"+tinyModel+", "+part+"}"), nil)
		wantError(t, err, want)
	}
}

func TestBadTokenizeParams(t *testing.T) {
	path := write(t, "{"+tinyModel+"}")
	for want, given := range map[string]params{
		`unknown token "<e>"`:      {"end": "<e>"},
		"no room for text":         {"start": "<s>", "max_length": 1},
		"needs a `pad_token`":      {"pad_to": 4},
		"cannot hold the id 70000": {"dtype": "uint16"},
		"no such file":             {"path": "gpt2"},
		"not a regular file":       {"path": os.DevNull},
	} {
		_, err := bind(tokenize(), path, given)
		wantError(t, err, want)
	}
}

func TestTokenizePadsOnTheFilesSideWithItsPad(t *testing.T) {
	path := write(t, "{"+tinyModel+`, "padding": {"strategy": "BatchLongest", "direction": "Left", "pad_to_multiple_of": 8, "pad_id": 9}}`)
	step, err := bind(tokenize(), path, params{"start": "<s>", "mask": "mask", "pad_to": 4})
	if err != nil {
		t.Fatal(err)
	}
	it := run(t, step, record.NewBytes([]byte("abb")))
	for field, want := range map[string][]int64{"tokens": {9, 3, 2, 1}, "mask": {0, 1, 1, 1}} {
		if got := record.Elements[int64](*it.Get(field)); !slices.Equal(got, want) {
			t.Errorf("%s is %v, want %v", field, got, want)
		}
	}
	wantError(t, run(t, step, record.NewBytes([]byte("a\xff"))).Err, "not valid UTF-8")
	wantError(t, run(t, step, record.Value{}).Err, "is null")
}

func TestAFileIsReadOnceAndKnownByItsContent(t *testing.T) {
	o, content := tokenize(), "{"+tinyModel+"}"
	assets := func(path string) string {
		step, err := bind(o, path, nil)
		if err != nil {
			t.Fatal(err)
		}
		return step.Assets
	}
	path := write(t, content)
	first := assets(path)
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	if assets(path) != first || assets(write(t, content)) != first || assets(write(t, strings.Replace(content, "far", "fur", 1))) == first {
		t.Error("the assets do not follow the content")
	}
}

func npyFile(descr, shape string, size int) string {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': %s, }\n", descr, shape)
	return "\x93NUMPY\x01\x00" + string(binary.LittleEndian.AppendUint16(nil, uint16(len(header)))) + header + strings.Repeat("\x00", size)
}

func safetensorsFile(header string) string {
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + "12345678"
}

var badTables = map[string]string{
	"plain text, which is no table":                "neither a .npy nor",
	npyFile("<f4", "(3, 2)", 23):                   "cut short",
	npyFile("<f4", "(6,)", 24):                     "tokens x width",
	npyFile(">f4", "(3, 2)", 24):                   "little-endian floats",
	safetensorsFile(`{"a": {}, "wte.weight": {}}`): `such as one of ["wte.weight"]`,
	safetensorsFile(`{"a": {"dtype": "BF16", "shape": [3, 2], "data_offsets": [0, 12]}}`): "cut short",
	safetensorsFile(`{"a": {"dtype": "BF16", "shape": [2, 2], "data_offsets": [8, 0]}}`):  "damaged",
}

func TestBadTables(t *testing.T) {
	for content, want := range badTables {
		_, err := bind(embed(), write(t, content), nil)
		wantError(t, err, want)
	}
}

func TestEmbedFaults(t *testing.T) {
	path := write(t, npyFile("<f4", "(3, 2)", 24))
	step, err := bind(embed(), path, nil)
	if err != nil {
		t.Fatal(err)
	}
	wantError(t, run(t, step, record.NewTensor([]int64{0, 3}, 2)).Err, "id 3 is outside")
	wantError(t, run(t, step, record.NewTensor([]int8{-1}, 1)).Err, "id -1 is outside")
	wantError(t, run(t, step, record.NewTensor([]float32{1}, 1)).Err, "tokens are integers")
	if err := os.Truncate(path, 0); err != nil {
		t.Fatal(err)
	}
	if err := run(t, step, record.NewTensor([]int64{1}, 1)).Err; !op.IsFatal(err) {
		t.Errorf("a table that shrank gave %v", err)
	}
}

func FuzzTable(f *testing.F) {
	for content := range badTables {
		f.Add([]byte(content))
	}
	f.Add([]byte(npyFile("<f2", "(3, 2)", 12)))
	f.Add([]byte(safetensorsFile(`{"a": {"dtype": "BF16", "shape": [1, 3], "data_offsets": [0, 6]}}`)))
	f.Fuzz(func(t *testing.T, file []byte) {
		if m, err := matrix.Find(file, ""); err == nil {
			if len(m.Data) > len(file) {
				t.Fatalf("%d bytes of rows in a file of %d", len(m.Data), len(file))
			}
			if err := m.Gather(make([]byte, m.Width*m.DType.Size()), record.NewScalar(int64(m.Rows-1))); err != nil {
				t.Fatal(err)
			}
		}
	})
}
