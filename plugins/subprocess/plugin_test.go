package subprocess_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
	"github.com/cedar-engine/cedar-engine/plugins/subprocess"
)

func TestMain(m *testing.M) {
	switch {
	case os.Getenv(pluginrpc.CookieKey) != "":
		serveGuest()
	case os.Getenv("HOST_GATE") != "":
		hostUntilKilled()
	default:
		goleak.VerifyTestMain(m)
	}
}

type values = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func config(settings values) subprocess.Config {
	return subprocess.Config{Name: "guest", Command: []string{must(os.Executable())}, Workers: 3,
		Settings: must(op.NewParams(subprocess.Settings(), settings))}
}

func load(t *testing.T, c subprocess.Config) *subprocess.Plugin {
	t.Helper()
	p, err := subprocess.Load(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	return p
}

func bind(p *subprocess.Plugin, name, field string, params values) *op.Step {
	operators := p.Provider().Operators
	o := operators[slices.IndexFunc(operators, func(o op.Operator) bool { return o.Spec.Name == name })]
	return must(o.Bind(op.Config{ID: name, Field: field, Params: must(op.NewParams(o.Spec.Params, params)), In: record.Schema{Open: true}}))
}

func chunk(texts ...string) *op.Chunk {
	c := &op.Chunk{Items: make([]op.Item, len(texts))}
	for i, text := range texts {
		it := &c.Items[i]
		it.Key, it.Seed, it.Index = fmt.Sprint("k", i), uint64(100+i), int64(i)
		it.Set("text", record.NewString(text))
		it.Set("label", record.NewScalar(int64(i)))
		it.Set("mask", record.Value{Kind: record.Tensor, DType: record.Uint8, Role: record.Mask, Shape: record.Dims(1, 1, 1), Data: []byte{7}})
	}
	return c
}

func textOf(s record.Sample) string { return string(s.Get("text").Data) }

// order runs the operator obey on one sample.
func order(ctx context.Context, p *subprocess.Plugin, text string) (string, error) {
	c := chunk(text)
	if err := bind(p, "obey", "", nil).Kernel.Run(ctx, c); err != nil {
		return "", err
	}
	return textOf(c.Items[0].Sample), c.Items[0].Err
}

func run(t *testing.T, k op.Kernel, c *op.Chunk) *op.Chunk {
	t.Helper()
	if err := k.Run(t.Context(), c); err != nil {
		t.Fatal(err)
	}
	return c
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func TestErrorsAndPanicsFailOneSample(t *testing.T) {
	t.Parallel()
	c := run(t, bind(load(t, config(nil)), "obey", "", nil).Kernel, chunk("error", "fine", "panic"))
	wantError(t, c.Items[0].Err, "no good")
	wantError(t, c.Items[2].Err, "guest_test.go:", "index out of range [7]")
	if !c.Items[1].Live() || c.Items[2].FailedStep != "obey" || op.IsTransient(c.Items[2].Err) {
		t.Errorf("got %+v", c.Items)
	}
}

func TestStepsDrawTheEnginesRandomStream(t *testing.T) {
	t.Parallel()
	c := run(t, bind(load(t, config(nil)), "stamp", "", nil).Kernel, chunk("a", "b"))
	rng := op.NewRand(101, op.Salt("stamp"))
	if got, want := textOf(c.Items[1].Sample), fmt.Sprint("b ", rng.Uint64()); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFusedEqualsUnfused(t *testing.T) {
	t.Parallel()
	p := load(t, config(nil))
	steps := []*op.Step{bind(p, "not_b", "", nil), bind(p, "obey", "", nil), bind(p, "stamp", "", nil),
		bind(p, "grow", "mask", values{"side": 2}), bind(p, "rename", "", nil), bind(p, "stamp", "name", nil),
		bind(p, "grow", "was", values{"side": 1})}
	describe := func(c *op.Chunk) (lines []string) {
		for _, it := range c.Items {
			slices.SortFunc(it.Fields, func(a, b record.Field) int { return strings.Compare(a.Name, b.Name) })
			if !it.Live() {
				it.Fields = nil
			}
			lines = append(lines, fmt.Sprintf("%v %s %v %x", it.Dropped, it.FailedStep, it.Err, record.Marshal(it.Sample)))
		}
		return lines
	}
	for from := range steps {
		for to := from + 2; to <= len(steps); to++ {
			apart := chunk("a", "b", "error", "c")
			for _, s := range steps[from:to] {
				run(t, s.Kernel, apart)
			}
			fused, n := steps[from].Fuser.Fuse(steps[from:to])
			got, want := describe(run(t, fused.Kernel, chunk("a", "b", "error", "c"))), describe(apart)
			if n != to-from || !slices.Equal(got, want) {
				t.Errorf("steps %d to %d: fused %d\n got %q\nwant %q", from, to, n, got, want)
			}
		}
	}
}

func TestFlatMapChildrenKeepOtherFields(t *testing.T) {
	t.Parallel()
	c := run(t, bind(load(t, config(nil)), "words", "", nil).Kernel, chunk("", "one two"))
	children := c.Items[1].Children
	if len(c.Items[0].Children) != 0 || len(children) != 2 || textOf(children[1]) != "two" {
		t.Fatalf("got %+v", c.Items)
	}
	if label := children[1].Get("label"); !label.Shared || !label.Equal(record.NewScalar(int64(1))) {
		t.Errorf("got label %+v", label)
	}
}

type budget struct{ atomic.Int64 }

func (b *budget) Charge(n int64) { b.Add(n) }

func TestSharedMemoryGrowsAndIsCharged(t *testing.T) {
	t.Parallel()
	const side = 5000 // 75 MB, more than a container's /dev/shm
	c, charged := config(nil), new(budget)
	c.Memory = charged
	p := load(t, c)
	big := run(t, bind(p, "grow", "mask", values{"side": side}).Kernel, chunk("a"))
	if v := big.Items[0].Get("mask"); v.Role != record.Mask || bytes.Count(v.Data, []byte{7}) != side*side*3 {
		t.Errorf("got %s with role %s, or the wrong pixels", v.Type(), v.Role)
	}
	if charged.Load() < side*side*3 {
		t.Errorf("only %d bytes are charged", charged.Load())
	}
	if p.Close(); charged.Load() != 0 {
		t.Errorf("%d bytes are charged after Close", charged.Load())
	}
	_, err := order(t.Context(), p, "pid")
	wantError(t, err, "closed")
}

func TestSource(t *testing.T) {
	t.Parallel()
	source := load(t, config(nil)).Provider().Sources[0]
	data := must(source.Open(t.Context(), must(op.NewParams(source.Spec.Params, values{"count": 5})), op.Env{}))
	if info := data.Info(); info.Len != 5 || !info.Computes || !info.Random || !slices.Equal(info.Classes, []string{"even", "odd"}) {
		t.Errorf("got %+v", info)
	}
	c := &op.Chunk{Items: []op.Item{{Index: 4}, {Index: 3}}}
	if err := data.Read(t.Context(), c, func(field string) bool { return field == "square" }); err != nil {
		t.Fatal(err)
	}
	if it := c.Items[0]; it.Key != "4" || len(it.Fields) != 1 || !it.Get("square").Equal(record.NewScalar(int64(16))) {
		t.Errorf("got %+v", it)
	}
	wantError(t, c.Items[1].Err, "three is missing")
	if it := c.Items[1]; it.Key != "3" || it.FailedStep != op.SourceStep {
		t.Errorf("got %+v", it)
	}
}

func TestCodeCoversArgumentsEnvironmentAndAssets(t *testing.T) {
	t.Parallel()
	code := func(asset, variable string, arguments ...string) string {
		c := config(values{"assets": values{"words": "words.txt"}, "env": values{"MODE": variable}})
		c.Dir, c.Command = t.TempDir(), append(c.Command, arguments...)
		if err := os.WriteFile(filepath.Join(c.Dir, "words.txt"), []byte(asset), 0o600); err != nil {
			t.Fatal(err)
		}
		return load(t, c).Provider().Operators[0].Code
	}
	base := code("a", "x")
	if code("a", "x") != base || slices.Contains([]string{code("b", "x"), code("a", "y"), code("a", "x", "-v")}, base) {
		t.Error("Code must change with each of them, and not with the folder")
	}
}

func TestThreadLimitOverridesTheEnginesEnvironment(t *testing.T) {
	t.Setenv("OMP_NUM_THREADS", "64")
	if got := must(order(t.Context(), load(t, config(values{"threads": 2})), "env OMP_NUM_THREADS")); got != "2" {
		t.Errorf("got %q", got)
	}
}
