package pipeline_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
)

const whole = `version: 1
seed: 18446744073709551615
plugins:
  aug: ./aug.wasm
  py: {command: [python, aug.py], limit: 3}
source:
  image_folder: {path: 2024}
steps:
  - shuffle
  - any_order:
      - flip
      - flip: &usual {p: 0.5}
      - gray: {<<: *usual}
        field: left
        after: [flip#2]
  - random_apply: {steps: [flip]}
  - aug.blur: {steps: [1, 2]}
    id: soft
  - batch: 64
on_error: {skip: {max_fraction: 1e-3}}
lanes: 4
tuning: {workers: 3, memory: 8GiB, cache: {memory: 0, dir: cache}}
`

func outline(steps []pipeline.Step) string {
	var parts []string
	for _, s := range steps {
		if parts = append(parts, s.ID); len(s.Steps) > 0 {
			parts = append(parts, "("+outline(s.Steps)+")")
		}
	}
	return strings.Join(parts, " ")
}

func TestAWholeDocument(t *testing.T) {
	for _, text := range []string{whole, "\ufeff" + strings.ReplaceAll(whole, "\n", "\r\n"), "---\n" + whole + "---\n"} {
		doc, err := pipeline.Parse([]byte(text), "/data/p.yaml")
		if err != nil {
			t.Fatal(err)
		}
		path, _ := doc.Source.Args.Params([]op.Param{{Name: "path", Type: op.Path}})
		gray := doc.Steps[1].Steps[2]
		merged, _ := gray.Args.Params([]op.Param{{Name: "p", Type: op.Float}})
		bare, _ := doc.Steps[4].Args.Params([]op.Param{{Name: "size", Type: op.Int}})
		settings, _ := doc.Plugins[1].Settings([]op.Param{{Name: "limit", Type: op.Int}})
		got := []any{
			outline(doc.Steps), doc.Seed, path.String("path"), gray.Field, gray.After, merged.Float("p"), bare.Int("size"), settings.Int("limit"),
			doc.Plugins[0].Ref, doc.Plugins[1].Command, doc.MaxSkipFraction, doc.Lanes, doc.Tuning,
		}
		want := []any{
			"shuffle any_order (flip flip#2 gray) random_apply (flip#3) soft batch", uint64(1<<64 - 1), "2024", "left", []string{"flip#2"}, 0.5, 64, 3,
			"./aug.wasm", []string{"python", "aug.py"}, 0.001, 4, pipeline.Tuning{Workers: 3, Memory: 8 << 30, CacheMemory: new(int64(0)), CacheDir: "/data/cache"},
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got  %v\nwant %v", got, want)
		}
	}
}

func TestJSON(t *testing.T) {
	doc, err := pipeline.Parse([]byte("{\n\t\"source\": {\"files\": {\"path\": \"\\ud83d\\ude00\\\\ud83d\\/x\"}},\n\t\"steps\": [\"shuffle\"]\n}"), "p.json")
	if err != nil {
		t.Fatal(err)
	}
	if params, _ := doc.Source.Args.Params([]op.Param{{Name: "path", Type: op.Path}}); params.String("path") != `😀\ud83d/x` {
		t.Errorf("got %q", params.String("path"))
	}
}

func faults() map[string]string {
	const source = "source: {files: x}\n"
	bomb := "steps:\n- a: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("- a: &a%d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	return map[string]string{
		"":                                    "p.yaml: the document is empty",
		"- a":                                 "1:1: the document must be a map",
		"a: [":                                "not valid YAML",
		"steps: []":                           "has no source",
		"version: 2\nnews: 1":                 `1:10: the document has version "2"`,
		source + "step: []":                   `2:1: unknown key "step"; did you mean "steps"?`,
		source + "seed: 1\nseed: 2":           `3:1: the key "seed" appears twice`,
		source + "seed: -1":                   "2:7: seed must be",
		source + "---\n" + source:             "more than one YAML document",
		source + "steps: shuffle":             "2:8: steps must be a list",
		source + "steps:\n- crop:\n  size: 3": `4:3: unknown key "size"`,
		source + "steps: [{id: a}]":           "names no operator",
		source + "steps: [{a: , id: b}, {c: , id: b}]":        `the id "b" is taken`,
		source + "steps: [crop, {a: , after: [corp]}]":        `unknown step "corp"; did you mean "crop"?`,
		source + "on_error: skip":                             "max_fraction",
		source + "on_error: {skip: }":                         "max_fraction",
		source + "on_error: {skip: {max_fraction: 2}}":        "at most 1",
		source + "tuning: {cache: {memory: lots}}":            "2:26: cache.memory must be a size",
		source + "tuning: {workers: 0}":                       "workers must be an integer from 1",
		source + "plugins: {a.b: x}":                          "cannot name a plugin",
		source + "plugins: {a: {}}":                           "either a path or a command",
		source + "steps: &a [*a]":                             "nests deeper than the limit of 64",
		source + "steps: [" + strings.Repeat("a,", 2e3) + "]": "limit of 1024 steps",
		bomb: "limit of 1048576 values",
	}
}

func TestFaultsNameTheirPlace(t *testing.T) {
	cases := faults()
	cases[strings.Repeat(" ", 17<<20)] = "limit of 16 MiB"
	for text, want := range cases {
		if _, err := pipeline.Parse([]byte(text), "p.yaml"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(whole)
	for text := range faults() {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := pipeline.Parse([]byte(text), "p.yaml")
		if err == nil {
			_, err = doc.Source.Args.Params([]op.Param{{Name: "path", Type: op.Any}})
		}
		if _, placed := errors.AsType[*pipeline.Error](err); err != nil && !placed {
			t.Errorf("an error with no place: %v", err)
		}
	})
}
