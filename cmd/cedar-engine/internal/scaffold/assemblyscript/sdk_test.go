// The AssemblyScript SDK is tested by building the operators of its testdata/plugin, and running them in the real host.
package assemblyscript_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/cedar-engine/cedar-engine/cmd/cedar-engine/internal/scaffold"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/plugintest"
)

func TestMain(m *testing.M) {
	if err := os.Chdir("../../../../../sdk/assemblyscript"); err != nil {
		panic(err)
	}
	cache, err := os.MkdirTemp("", "cedar-cache-")
	if err != nil || os.Setenv("CEDAR_CACHE_DIR", cache) != nil {
		panic(err)
	}
	defer os.RemoveAll(cache)
	m.Run()
}

func build(dir string) (scaffold.Plugin, error) {
	var output bytes.Buffer
	plugin, err := scaffold.Find(context.Background(), dir, scaffold.BuildOptions{Output: &output})
	if err != nil {
		err = fmt.Errorf("%w\n%s", err, &output)
	}
	return plugin, err
}

var built = sync.OnceValues(func() (scaffold.Plugin, error) { return build("testdata/plugin") })

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func load(t *testing.T) *op.Catalog {
	t.Helper()
	provider, closer, err := must(built()).Open(t.Context(), op.Env{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { closer.Close() })
	catalog := new(op.Catalog)
	if err := catalog.Add("", provider); err != nil {
		t.Fatal(err)
	}
	return catalog
}

func bind(catalog *op.Catalog, name string) *op.Step {
	o, _ := catalog.Operator(name)
	return must(o.Bind(op.Config{ID: name, In: record.Schema{Open: true}}))
}

// apply runs a kernel on one sample. Its error is the call's or the sample's.
func apply(t *testing.T, kernel op.Kernel, seed uint64, fields ...record.Field) (*op.Item, error) {
	c := &op.Chunk{Items: []op.Item{{Sample: record.Sample{Seed: seed, Fields: fields}}}}
	if err := kernel.Run(t.Context(), c); err != nil {
		return nil, err
	}
	return &c.Items[0], c.Items[0].Err
}

func field(name string, v record.Value) record.Field { return record.Field{Name: name, Value: v} }

func TestCases(t *testing.T) {
	var log bytes.Buffer
	tester := plugintest.Tester{Open: must(built()).Open, Log: slog.New(slog.NewTextHandler(&log, nil))}
	report := must(tester.Cases(t.Context(), "testdata/plugin/cases.yaml"))
	if report.Failed() > 0 {
		t.Error(report)
	}
	if !strings.Contains(log.String(), "read 2 words") {
		t.Errorf("console.log did not reach the log:\n%s", &log)
	}
}

func TestCasesOfEverySDK(t *testing.T) {
	tester := plugintest.Tester{Open: must(built()).Open}
	for _, file := range []string{"structs.yaml", "fields.yaml", "warps.yaml"} {
		if report := must(tester.Cases(t.Context(), "../testdata/"+file)); report.Failed() > 0 {
			t.Error(report)
		}
	}
}

func TestSpecsComeFromTheSource(t *testing.T) {
	catalog := load(t)
	for name, parts := range map[string][]string{
		"show": {
			`"doc":"Shows its parameters."`, `"deterministic":true,"cost":2.5`,
			`{"name":"count","type":"int","doc":"Needs no default.","required":true}`,
			`{"name":"scale","type":"float","default":-0.5,"min":-1,"max":1}`,
			`{"name":"mode","type":"string","doc":"One of two modes.","default":"a","choices":["a","b"]}`,
			`{"name":"note","type":"string"}`,
		},
		"blank":      {`"writes":[{"field":"image","same_type":true},{"field":"mask","same_type":true}]`},
		"random_row": {`"role":"image","shape":[-1,-1,-1]}],"crops":true}`},
		"rename":     {`"kind":"map","params":[],"reads":[],"writes":[],"opaque":true,"keypoints":true,"structs":true}`},
	} {
		o, _ := catalog.Operator(name)
		for _, part := range parts {
			if text := must(json.Marshal(o.Spec)); !bytes.Contains(text, []byte(part)) {
				t.Errorf("want %s in %s", part, text)
			}
		}
	}
}

func TestOperatorsGetTheEnginesRandomStream(t *testing.T) {
	rng := op.NewRand(7, op.Salt("draw"))
	it := must(apply(t, bind(load(t), "draw").Kernel, 7, field("label", record.NewScalar[int64](0))))
	if got, want := record.Elements[float64](*it.Get("label"))[0], rng.Uniform(2, 5); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAFusedStepCannotChangeAConstant(t *testing.T) {
	catalog := load(t)
	steps := []*op.Step{bind(catalog, "constant"), bind(catalog, "increment")}
	fused, n := steps[0].Fuser.Fuse(steps)
	if n != 2 {
		t.Fatal("the steps were not fused")
	}
	for range 3 {
		it := must(apply(t, fused.Kernel, 0, field("label", record.NewScalar[int64](0))))
		if got := record.Elements[int32](*it.Get("sums")); got[0] != 2 {
			t.Fatalf("got %v, want [2 1]", got)
		}
	}
}

func TestMemoryIsFlatOverAMillionSamples(t *testing.T) {
	const samples, warmUp = 1_000_000, 100_000
	kernel, rng := bind(load(t), "churn").Kernel, op.NewRand(0, 0)
	var warm, pages int32
	items, fields := make([]op.Item, 1024), make([][2]record.Field, 1024)
	for done := 0; done < samples; {
		c := &op.Chunk{Items: items[:1+rng.Below(len(items))]}
		for i := range c.Items {
			fields[i][0] = field("text", record.NewString("to be or not"[:rng.Below(13)]))
			c.Items[i] = op.Item{Sample: record.Sample{Fields: fields[i][:1]}}
		}
		if err := kernel.Run(t.Context(), c); err != nil {
			t.Fatal(err)
		}
		pages = record.Elements[int32](*c.Items[len(c.Items)-1].Get("pages"))[0]
		if done += len(c.Items); done < warmUp {
			warm = pages
		}
	}
	if pages != warm || pages > 32 {
		t.Errorf("memory went from %d pages after %d samples to %d", warm, warmUp, pages)
	}
}

func TestMistakesAreExplained(t *testing.T) {
	_, err := build("testdata/mistakes")
	if err == nil {
		t.Fatal("it built")
	}
	for _, comment := range regexp.MustCompile(`// (.*)\n@`).FindAllStringSubmatch(string(must(os.ReadFile("testdata/mistakes/index.ts"))), -1) {
		if !strings.Contains(err.Error(), comment[1]) {
			t.Errorf("want %q in:\n%v", comment[1], err)
		}
	}
	if !strings.Contains(err.Error(), "index.ts(6,14)") {
		t.Errorf("the first error does not point at its option:\n%v", err)
	}
}
