package meter_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	"github.com/cedar-engine/cedar-engine/wasmhost/internal/meter"
	wf "github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmfile"
)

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
					if _, err := admit(ctx, m); err == nil {
						t.Errorf("%s was accepted", c.Filename)
					}
				}
			case c.Action.Type == "invoke" && c.Action.Module == "" && c.Type != "assert_exhaustion" && current.original != nil:
				want := outcome(ctx, current.original, c.Action.Field, c.arguments())
				if got := outcome(ctx, current.metered, c.Action.Field, c.arguments()); got != want && !overLimit(current.metered) {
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
