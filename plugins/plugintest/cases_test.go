package plugintest_test

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/plugintest"
)

var (
	identity = tester(op.Spec{Name: "same", Kind: op.Map, Opaque: true}, stateless(func(*op.Item, op.Config) error { return nil }))
	textPort = []op.Port{{Field: "text", Type: record.Type{Kind: record.String}}}
	long     = tester(op.Spec{Name: "long", Kind: op.Filter, Reads: textPort, Params: []op.Param{{Name: "min", Type: op.Int, Default: 3}}},
		stateless(func(it *op.Item, cfg op.Config) error {
			text := string(it.Fields[0].Value.Data)
			if text == "bad" {
				return errors.New("a bad word")
			}
			it.Dropped = len(text) < cfg.Params.Int("min")
			return nil
		}))
)

func TestValuesCompare(t *testing.T) {
	for _, c := range [][3]string{
		{"{uint8: 7, shape: [1, 2]}", "{uint8: [[7, 7]]}", ""},
		{"{int16: [-1, 2, 3, 4], shape: [2, 2]}", "{int16: [[-1, 2], [3, -4]]}", "x[1,1] is 4, not -4 (1 of 4 elements differ)"},
		{"{uint8: [1, 2]}", "{uint8: any, shape: [2]}", ""},
		{"{uint8: [1, 2]}", "{uint8: any, shape: [3]}", "x is u8[2], not u8[3]"},
		{"{float32: [], shape: [0, 4], role: boxes}", "{float32: [], shape: [0, 4], role: mask}", "has the role boxes, not mask"},
		{"9007199254740993", "9007199254740992", "x is 9007199254740993, not 9007199254740992"},
		{"{float32: [0.5, .nan]}", "{float32: [0.5001, .nan]}}, tolerance: 0.001, params: {", ""},
		{"{float16: 0.1}", "{float16: 65504}", "x is 0.099975586, not 65504"},
		{"[a, [true, null]]", "[a, [false, null]]", "x[1][0] is true, not false"},
		{"[struct: {a: 1, b: {struct: {}}}]", "[struct: {a: 1, b: {struct: {}}}]", ""},
		{"[struct: {a: {struct: {b: 1}}}]", "[struct: {a: {struct: {b: 2}}}]", "x[0].a.b is 1, not 2"},
		{"{struct: {a: 1, b: 2}}", "{struct: {b: 2, a: 1}}", `x has the members ["a" "b"], not ["b" "a"]`},
		{"héllo", "hello", `x is "héllo", not "hello"`},
		{"{file: a.txt}", "{bytes: !!binary AEFC}", ""},
		{"{text_file: a.txt}", `"\0AB"`, ""},
		{"{image_file: a.txt}", "{uint8: [[[65], [66]]]}", ""},
	} {
		report := runCases(t, identity, "- {input: {x: "+c[0]+"}, output: {x: "+c[1]+"}}", "a.txt", "\x00AB")
		wantReport(t, report, min(len(c[2]), 1), c[2])
	}
}

func TestFilterCases(t *testing.T) {
	wantReport(t, runCases(t, long, `
- {input: {text: ab}, dropped: true}
- {input: {title: ab}, field: title, params: {min: 2}, dropped: false}
- {input: {text: bad}, error: bad word}
- {input: {text: ab}, params: {min: x}, error: must be an integer}`), 0)
	wantReport(t, runCases(t, long, `- {input: {text: abc}, dropped: true}
- {input: {text: ab}, output: {text: ab}}
- {input: {text: bad}, dropped: true}
- {input: {text: abc}, error: bad word}
- {input: {text: bad}, error: worse}
- {input: {txt: abc}, dropped: false}`), 6,
		"cases.yaml:3: the sample was kept, not dropped", "cases.yaml:4: the sample was dropped", "cases.yaml:5: a bad word",
		"it succeeded", "but failed with: a bad word", `unknown field "text"`)
}

func TestFlatMapCases(t *testing.T) {
	words := tester(op.Spec{Name: "words", Kind: op.FlatMap, Reads: textPort, Writes: textPort}, stateless(func(it *op.Item, _ op.Config) error {
		for word := range strings.FieldsSeq(string(it.Get("text").Data)) {
			it.Children = append(it.Children, record.Sample{Fields: []record.Field{{Name: "text", Value: record.NewString(word)}}})
		}
		return nil
	}))
	wantReport(t, runCases(t, words, `
- {input: {text: a b}, children: [{text: a}, {text: b}]}
- {input: {text: " "}, children: []}
- {input: {text: a b}, children: [{text: a}]}
- {input: {text: a b}, children: [{text: a}, {text: c}]}`), 2, "it gave 2 samples, not 1", `in child 1, text is "b", not "c"`)
}

func TestBadCasesNameTheirLine(t *testing.T) {
	const head = "version: 1\ncases:\n- output: {}\n  "
	for text, want := range map[string]string{
		"":                                     "cases.yaml is empty",
		"version: 2\ncases: []":                "cases.yaml:1:1: this engine reads",
		head + "inptu: {}":                     `cases.yaml:4:3: unknown key "inptu"; did you mean "input"?`,
		head + "name: x":                       "cases.yaml:3:3: a case needs `input`",
		head + "input: {x: {uint8: [1, 256]}}": "cases.yaml:4:26: expected an element that fits uint8",
		head + "input: {x: {int8: [[1], 2]}}":  "cases.yaml:4:27: expected a list of 1",
		head + "input: {x: {int8: [1], shape: [2]}}":            "this shape has 2 elements, but 1 are given",
		head + "input: {x: {int8: 0, shape: [1000000, 99999]}}": "more than the limit",
		head + "input: {x: {int8: any}}":                        "`any` needs a `shape`",
		head + "input: {x: &a [*a]}":                            "nest deeper",
		head + "input: {x: &a {struct: {a: *a}}}":               "nest deeper",
		head + "input: {x: {struct: {a: 1, a: 2}}}":             "appears twice",
		head + "input: {x: {file: gone}}":                       "no such file",
		head + "input: {}\n  operator: sam":                     `cases.yaml:3: unknown operator "sam"; did you mean "same"?`,
	} {
		_, err := identity.Cases(t.Context(), filepath.Join(writeFiles(t, "cases.yaml", text), "cases.yaml"))
		if _, ok := errors.AsType[*plugintest.InputError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestFiles(t *testing.T) {
	run := func(tester plugintest.Tester, params map[string]any, files ...string) *plugintest.Report {
		report, err := tester.Files(t.Context(), plugintest.Files{Paths: []string{writeFiles(t, files...)}, Params: params})
		if err != nil {
			t.Fatal(err)
		}
		return report
	}
	wantReport(t, run(tester(imageSpec(op.Traits{Deterministic: true}), stateless(invert)), nil,
		"a/1.img", "\x00ab", "b/2.img", "\x00abc", "README", "hello", ".git/3.img", "\x00a"), 0,
		"runs on 2 samples from files", "1 of 3 files were left out", "is deterministic")
	wantReport(t, run(long, map[string]any{"min": 2}, "a.txt", "\uFEFFa\r\n\r\nbad\r\nab\r\nabc"), 1,
		"runs on 4 samples from files, and drops 1", "a.txt:1: a bad word")
}

func TestFilesReportOnlyOnTheNamedOperator(t *testing.T) {
	one := tester(imageSpec(op.Traits{}), stateless(invert))
	two := one
	two.Open = func(ctx context.Context, env op.Env, assets map[string]string) (op.Provider, io.Closer, error) {
		provider, closer, err := one.Open(ctx, env, assets)
		other := provider.Operators[0]
		other.Spec.Name = "other"
		provider.Operators = append(provider.Operators, other)
		return provider, closer, err
	}
	report, err := two.Files(t.Context(), plugintest.Files{Paths: []string{writeFiles(t, "1.img", "\x00ab")}, Operator: "aug"})
	if err != nil || len(report.Notes) > 0 {
		t.Fatalf("got the error %v and the report:\n%s", err, report)
	}
}
