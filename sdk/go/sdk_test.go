package cedar_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/plugintest"
	"github.com/cedar-engine/cedar-engine/plugins/subprocess"
	"github.com/cedar-engine/cedar-engine/wasmhost"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func build(t *testing.T, mode string, env ...string) string {
	file := filepath.Join(t.TempDir(), "probe")
	cmd := exec.CommandContext(t.Context(), "go", "build", "-buildmode="+mode, "-ldflags=-s -w", "-o", file, "./testdata/probe")
	cmd.Env = append(os.Environ(), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return file
}

func TestAsSubprocess(t *testing.T) {
	asset := filepath.Join(t.TempDir(), "asset")
	if err := os.WriteFile(asset, []byte("hello"), 0o600); err != nil {
		t.Fatal(err)
	}
	settings := must(op.NewParams(subprocess.Settings(), map[string]any{"assets": map[string]any{"greeting": asset}}))
	p := must(subprocess.Load(t.Context(), subprocess.Config{Command: []string{build(t, "exe")}, Settings: settings}))
	defer p.Close()
	probe{t, p.Provider()}.check()
}

func TestAsWasm(t *testing.T) {
	module := must(os.ReadFile(build(t, "c-shared", "GOOS=wasip1", "GOARCH=wasm")))
	p := must(wasmhost.Load(t.Context(), module, wasmhost.Options{Assets: map[string][]byte{"greeting": []byte("hello")}}))
	defer p.Close()
	probe{t, p.Provider()}.check()
}

type probe struct {
	*testing.T
	op.Provider
}

func (p probe) bind(name string, params map[string]any) *op.Step {
	return must(p.tryBind(name, params))
}

func (p probe) tryBind(name string, params map[string]any) (*op.Step, error) {
	o := p.Operators[slices.IndexFunc(p.Operators, func(o op.Operator) bool { return o.Spec.Name == name })]
	return o.Bind(op.Config{ID: name, Params: must(op.NewParams(o.Spec.Params, params)), In: record.Schema{Open: true}})
}

func (p probe) run(k op.Kernel, samples ...record.Sample) []op.Item {
	c := new(op.Chunk)
	for _, s := range samples {
		c.Items = append(c.Items, op.Item{Sample: s.Clone()})
	}
	if err := k.Run(p.Context(), c); err != nil {
		p.Fatal(err)
	}
	return c.Items
}

func sample(text string) record.Sample {
	image := record.NewTensor(make([]uint8, 6), 1, 2, 3)
	image.Role = record.Image
	return record.Sample{Seed: 7, Fields: []record.Field{{Name: "text", Value: record.NewString(text)}, {Name: "image", Value: image}}}
}

func (p probe) want(what string, got []byte, want string) {
	p.Helper()
	if string(got) != want {
		p.Errorf("%s: got %s, want %s", what, got, want)
	}
}

func (p probe) check() {
	p.checkVectors()
	p.checkParams()
	p.checkCases("../testdata/structs.yaml")
	p.checkCases("../testdata/fields.yaml")
	p.checkCases("../testdata/warps.yaml")

	rng := op.NewRand(7, op.Salt("draw"))
	draws := must(json.Marshal([]any{rng.Uint64(), rng.Float64(), rng.Below(224)}))
	p.want("random stream", p.run(p.bind("draw", nil).Kernel, sample(""))[0].Get("text").Data, string(draws))

	if items := p.run(p.bind("filled", nil).Kernel, sample(""), sample("a")); !items[0].Dropped || items[1].Dropped {
		p.Errorf("filter: got %+v", items)
	}
	if children := p.run(p.bind("words", nil).Kernel, sample("a bc"))[0].Children; len(children) != 2 || children[1].Get("image") == nil {
		p.Errorf("flat-map: got %+v", children)
	}

	failed := fmt.Sprint(p.run(p.bind("poke", map[string]any{"x": 2}).Kernel, sample(""))[0].Err)
	if !strings.Contains(failed, "probe/main.go:") || !strings.Contains(failed, "out of range") {
		p.Errorf("panic: got %s", failed)
	}

	steps := []*op.Step{p.bind("constant", nil), p.bind("poke", map[string]any{"x": 0})}
	fused, _ := steps[0].Fuser.Fuse(steps)
	for _, it := range p.run(fused.Kernel, slices.Repeat([]record.Sample{sample("")}, 1000)...) {
		if image := it.Get("image"); !bytes.Equal(image.Data, []byte{2, 2, 3}) || image.Role != record.Image {
			p.Fatalf("a step wrote to the constant of the one before, or a role was lost: %+v", it)
		}
	}
}

func (p probe) checkVectors() {
	var vectors struct {
		Frames []struct{ Name, Frame string }
	}
	if err := json.Unmarshal(must(os.ReadFile("../testdata/vectors.json")), &vectors); err != nil {
		p.Fatal(err)
	}
	for _, vector := range vectors.Frames {
		samples := must(record.Unmarshal(must(hex.DecodeString(vector.Frame))))
		for i, it := range p.run(p.bind("echo", nil).Kernel, samples...) {
			if it.Err != nil || !bytes.Equal(record.Marshal(it.Sample), record.Marshal(samples[i])) {
				p.Errorf("vector %s: got %+v", vector.Name, it)
			}
		}
	}
}

func (p probe) checkCases(file string) {
	tester := plugintest.Tester{Open: func(context.Context, op.Env, map[string]string) (op.Provider, io.Closer, error) {
		return p.Provider, nil, nil
	}}
	if report := must(tester.Cases(p.Context(), file)); report.Failed() > 0 {
		p.Error(report)
	}
}

func (p probe) checkParams() {
	shown := p.run(p.bind("show", map[string]any{"ratio": 2, "extra": map[string]any{"k": 1}}).Kernel, sample(""))
	p.want("parameters", shown[0].Get("text").Data,
		`hello{"MaxSize":9007199254740991,"Ratio":2,"Mode":"a","On":true,"Sizes":[1,2],"Names":["x"],"Extra":{"k":1}}`)
	step, err := p.tryBind("show", map[string]any{"mode": "b"})
	if err == nil { // A subprocess sets a step up when it first runs.
		err = step.Kernel.Run(p.Context(), &op.Chunk{Items: []op.Item{{Sample: sample("")}}})
	}
	if !strings.Contains(fmt.Sprint(err), "mode b is refused") {
		p.Errorf("set-up: got %v", err)
	}
}
