package meter_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/cedar-engine/cedar-engine/wasmhost/internal/meter"
	wf "github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmfile"
)

var limits = meter.Limits{StackBytes: 1 << 20, TableEntries: 1 << 20}

// rewrite gives the module a memory if it has none, and returns it as it then is and as metered.
func rewrite(ctx context.Context, file []byte) (original, metered []byte, err error) {
	m, err := wf.Parse(file)
	if err != nil {
		return nil, nil, err
	}
	if m.Memories == 0 {
		m.Sections[wf.MemorySection], m.Memories = []byte{1, 0, 0}, 1
	}
	if m.TableEntries > limits.TableEntries {
		return nil, nil, fmt.Errorf("its tables have %d entries", m.TableEntries)
	}
	metered, err = meter.Rewrite(ctx, m, limits)
	return (&wf.Module{Sections: m.Sections}).Encode(), metered, err
}

// command is part of a script of the WebAssembly specification's test suite.
type command struct {
	Type, Filename string
	ModuleType     string `json:"module_type"`
	Action         struct {
		Type, Module, Field string
		Args                []struct {
			Lane  string `json:"lane_type"`
			Value any
		}
	}
}

// suite returns the folder of that suite, which comes with wazero's source.
func suite(t testing.TB) string {
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/tetratelabs/wazero").Output()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(strings.TrimSpace(string(dir)), "internal/integration_test/spectest/v2/testdata")
}

func read(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func (c command) arguments() (stack []uint64) {
	for _, arg := range c.Action.Args {
		lanes, isVector := arg.Value.([]any)
		if !isVector {
			n, _ := strconv.ParseUint(arg.Value.(string), 10, 64) // "null" is 0.
			stack = append(stack, n)
			continue
		}
		var vector [2]uint64
		for i, lane := range lanes {
			n, _ := strconv.ParseUint(lane.(string), 10, 64)
			bit := i * 128 / len(lanes)
			vector[bit/64] |= n << (bit % 64)
		}
		stack = append(stack, vector[:]...)
	}
	return stack
}

// pair is a module and its metered form.
type pair struct{ original, metered api.Module }

// outcome is all that a call can be seen to do, but for the addresses behind function references.
func outcome(ctx context.Context, m api.Module, name string, args []uint64) string {
	f := m.ExportedFunction(name)
	results, err := f.Call(ctx, args...)
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return cause
	}
	const funcref = 0x70
	if types := f.Definition().ResultTypes(); slices.Contains(types, funcref) {
		return "a reference"
	} else if len(types) == len(results) {
		for i, t := range types {
			if t == api.ValueTypeI32 || t == api.ValueTypeF32 {
				results[i] = uint64(uint32(results[i]))
			}
		}
	}
	return fmt.Sprint(results, m.Memory().Size())
}

func (p pair) close(t testing.TB) {
	if p.original == nil {
		return
	}
	want, _ := p.original.Memory().Read(0, min(p.original.Memory().Size(), 1<<20))
	if got, _ := p.metered.Memory().Read(0, uint32(len(want))); !slices.Equal(got, want) {
		t.Error("the memories differ")
	}
	_, _ = p.original.Close(t.Context()), p.metered.Close(t.Context())
}

func TestTheSpecificationsSuiteComputesTheSame(t *testing.T) {
	dir, ctx := suite(t), t.Context()
	scripts, _ := filepath.Glob(dir + "/*.json")
	calls := 0
	for _, path := range scripts {
		var script struct{ Commands []command }
		if err := json.Unmarshal(read(t, path), &script); err != nil {
			t.Fatal(err)
		}
		runtime, current := wazero.NewRuntime(ctx), pair{}
		for _, c := range script.Commands {
			switch {
			case c.Type == "module":
				current.close(t)
				current = start(t, runtime, filepath.Join(dir, c.Filename))
			case c.Type == "assert_invalid", c.Type == "assert_malformed" && c.ModuleType == "binary":
				if m, err := wf.Parse(read(t, filepath.Join(dir, c.Filename))); err == nil {
					m.Memories = max(m.Memories, 1) // Only validation may refuse it.
					if _, err := meter.Rewrite(ctx, m, limits); err == nil {
						t.Errorf("%s was accepted", c.Filename)
					}
				}
			case c.Action.Type == "invoke" && c.Action.Module == "" && c.Type != "assert_exhaustion" && current.original != nil:
				want := outcome(ctx, current.original, c.Action.Field, c.arguments())
				if got := outcome(ctx, current.metered, c.Action.Field, c.arguments()); got != want && current.metered.ExportedGlobal(meter.Table).Get() <= 1<<20 {
					t.Errorf("%s: %s gave %s, want %s", filepath.Base(path), c.Action.Field, got, want)
				}
				calls++
			}
		}
		current.close(t)
		_ = runtime.Close(ctx)
	}
	if calls < 40_000 {
		t.Errorf("compared only %d calls", calls)
	}
}

// start returns no pair for a module that has imports.
func start(t *testing.T, runtime wazero.Runtime, path string) (p pair) {
	ctx, config := t.Context(), wazero.NewModuleConfig().WithName("")
	original, metered, err := rewrite(ctx, read(t, path))
	if err != nil {
		if !strings.Contains(err.Error(), "must define its own") {
			t.Errorf("%s: %v", filepath.Base(path), err)
		}
		return pair{}
	}
	if p.original, err = runtime.InstantiateWithConfig(ctx, original, config); err != nil {
		return pair{}
	}
	if p.metered, err = runtime.InstantiateWithConfig(ctx, metered, config); err != nil {
		t.Fatalf("%s: %v", filepath.Base(path), err)
	}
	if start := p.metered.ExportedFunction(meter.Start); start != nil {
		if _, err := start.Call(ctx); err != nil {
			t.Fatal(err)
		}
	}
	return p
}

// function makes a module that exports one function, f, from an i32 to an i32.
func function(code ...byte) []byte {
	return (&wf.Module{Sections: map[byte][]byte{
		wf.TypeSection:     {1, 0x60, 1, wf.I32, 1, wf.I32},
		wf.FunctionSection: {1, 0},
		wf.ExportSection:   {1, 1, 'f', wf.FunctionExport, 0},
		wf.CodeSection:     wf.AppendBytes([]byte{1}, slices.Concat([]byte{0}, code, []byte{0x0b})),
	}}).Encode()
}

// Each counts its argument down to 0, and returns 7.
var countdowns = []struct {
	name            string
	code            []byte
	perRound, extra uint64
}{
	// loop; local.get 0; i32.const 1; i32.sub; local.tee 0; br_if 0; end; i32.const 7
	{"loop", []byte{0x03, 0x40, 0x20, 0, 0x41, 1, 0x6b, 0x22, 0, 0x0d, 0, 0x0b, 0x41, 7}, 5, 1},
	// local.get 0; loop (i32 -> i32); i32.const 1; i32.sub; local.tee 0; local.get 0; br_if 0; end; i32.const 7; i32.add
	{"loop with a parameter", []byte{0x20, 0, 0x03, 0, 0x41, 1, 0x6b, 0x22, 0, 0x20, 0, 0x0d, 0, 0x0b, 0x41, 7, 0x6a}, 5, 3},
	// block; loop; local.get 0; i32.const 1; i32.sub; local.tee 0; br_table [1] 0; end; unreachable; end; i32.const 7; return
	{"table of branches", []byte{0x02, 0x40, 0x03, 0x40, 0x20, 0, 0x41, 1, 0x6b, 0x22, 0, 0x0e, 1, 1, 0, 0x0b, 0, 0x0b, 0x41, 7, 0x0f}, 5, 2},
}

func TestCountsAreExactAcrossRefuelling(t *testing.T) {
	ctx := t.Context()
	runtime := wazero.NewRuntime(ctx)
	defer runtime.Close(ctx)
	for _, test := range countdowns {
		for _, rounds := range []uint64{1, 1000, 3_000_000} {
			_, metered, err := rewrite(ctx, function(test.code...))
			if err != nil {
				t.Fatal(err)
			}
			m, err := runtime.Instantiate(ctx, metered)
			if err != nil {
				t.Fatal(err)
			}
			got := outcome(ctx, m, "f", []uint64{rounds})
			count := m.ExportedGlobal(meter.Granted).Get() - m.ExportedGlobal(meter.Fuel).Get()
			if want := rounds*test.perRound + test.extra; got != "[7] 0" || count != want {
				t.Errorf("%s of %d rounds gave %s and counted %d, want %d", test.name, rounds, got, count, want)
			}
		}
	}
}

func TestRefusedCode(t *testing.T) {
	for want, code := range map[string][]byte{
		"invalid global index": {0x42, 1, 0x24, 0, 0x20, 0}, // where the fuel will be
		"invalid local index":  {0x42, 1, 0x21, 1, 0x20, 0}, // where its copy will be
		"opcode 0x12":          {0x20, 0, 0x12, 0},          // a tail call
		"opcode 0xfd 0x8c 0x0": {0xfd, 0x8c, 0},             // v128.const, padded
	} {
		if _, _, err := rewrite(t.Context(), function(code...)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// FuzzRewrite checks that an accepted module stays valid, can be stopped, and otherwise does what
// it did before.
func FuzzRewrite(f *testing.F) {
	for _, test := range countdowns {
		f.Add(function(test.code...))
	}
	dir := suite(f)
	for _, name := range []string{"fac.0", "labels.0", "switch.0", "stack.0", "unwind.0", "bulk.1", "table_grow.0", "simd_load8_lane.0"} {
		f.Add(read(f, filepath.Join(dir, name+".wasm")))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		ctx := t.Context()
		original, metered, err := rewrite(ctx, file)
		if err != nil {
			return
		}
		runtime := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithMemoryLimitPages(16))
		defer runtime.Close(ctx)
		compiled, err := runtime.CompileModule(ctx, original)
		if err != nil {
			return
		}
		if _, err := runtime.CompileModule(ctx, metered); err != nil {
			t.Fatal(err)
		}
		config := wazero.NewModuleConfig().WithName("").WithStartFunctions()
		m, err := runtime.InstantiateWithConfig(ctx, metered, config)
		if err != nil || m.ExportedFunction(meter.Start) != nil { // Nothing could stop the original's start.
			return
		}
		plain, err := runtime.InstantiateModule(ctx, compiled, config)
		if err != nil {
			t.Fatal(err)
		}
		compareExports(t, pair{plain, m})
	})
}

func compareExports(t *testing.T, p pair) {
	stop := p.metered.ExportedGlobal(meter.Stop).(api.MutableGlobal)
	for name, definition := range p.original.ExportedFunctionDefinitions() {
		var args []uint64
		for _, t := range definition.ParamTypes() {
			args = append(args, map[byte][]uint64{wf.V128: {5, 5}, 0x70: {0}}[t]...)
			if t != wf.V128 && t != 0x70 {
				args = append(args, 5)
			}
		}
		timer := time.AfterFunc(50*time.Millisecond, func() { stop.Set(api.EncodeI64(-1)) })
		got := outcome(t.Context(), p.metered, name, args)
		if !timer.Stop() || int64(p.metered.ExportedGlobal(meter.Stack).Get()|p.metered.ExportedGlobal(meter.Table).Get()) < 0 {
			return
		}
		if want := outcome(t.Context(), p.original, name, args); got != want {
			t.Fatalf("%s gave %s, want %s", name, got, want)
		}
	}
	p.close(t)
}
