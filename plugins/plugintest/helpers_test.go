package plugintest_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/plugintest"
)

// work is an operator's code. Its maker is called once per instance, so that it can hold state.
type work func(it *op.Item, cfg op.Config) error

func tester(spec op.Spec, maker func() work) plugintest.Tester {
	return plugintest.Tester{
		Open: func(context.Context, op.Env, map[string]string) (op.Provider, io.Closer, error) {
			f := maker()
			return op.Provider{Operators: []op.Operator{{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
				step, err := op.NewStep(spec, cfg)
				if err == nil {
					step.Kernel = op.Each(cfg.ID, func(_ *op.Chunk, it *op.Item) error { return f(it, cfg) })
				}
				return step, err
			}}}}, nil, nil
		},
		// An "image file" here is a zero byte, and then one row of grey pixels.
		Decode: func(file []byte) (record.Value, error) {
			if len(file) < 2 || file[0] != 0 {
				return record.Value{}, errors.New("not an image")
			}
			return record.NewTensor(file[1:], 1, len(file)-1, 1), nil
		},
	}
}

func stateless(f work) func() work { return func() work { return f } }

func imageSpec(traits op.Traits) op.Spec {
	return op.Spec{
		Name: "aug", Kind: op.Map, Traits: traits,
		Reads:  []op.Port{{Field: "image", Type: record.TensorType(record.Uint8, record.Image, -1, -1, -1)}},
		Writes: []op.Port{{Field: "image", Type: record.Type{Kind: record.Tensor, DType: record.Uint8}}},
	}
}

func invert(it *op.Item, _ op.Config) error {
	for i, x := range it.Get("image").Data {
		it.Get("image").Data[i] = 255 - x
	}
	return nil
}

// writeFiles takes names and contents in turn, and returns the folder.
func writeFiles(t *testing.T, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(files[i+1]), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func runCases(t *testing.T, tester plugintest.Tester, cases string, files ...string) *plugintest.Report {
	t.Helper()
	dir := writeFiles(t, append(files, "cases.yaml", "version: 1\ncases:\n"+cases)...)
	report, err := tester.Cases(t.Context(), filepath.Join(dir, "cases.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// wantReport checks the number of failures, and that the report has each phrase.
func wantReport(t *testing.T, report *plugintest.Report, failures int, phrases ...string) {
	t.Helper()
	if report.Failed() != failures {
		t.Errorf("want %d failures, got:\n%s", failures, report)
	}
	for _, phrase := range phrases {
		if !strings.Contains(report.String(), phrase) {
			t.Errorf("want %q in:\n%s", phrase, report)
		}
	}
}
