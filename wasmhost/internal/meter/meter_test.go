package meter_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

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
	metered, err = admit(ctx, m)
	return (&wf.Module{Sections: m.Sections}).Encode(), metered, err
}

func admit(ctx context.Context, m *wf.Module) ([]byte, error) {
	metered, err := meter.Rewrite(m, limits)
	if err != nil {
		return nil, err
	}
	return metered, meter.Validate(ctx, m)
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

func overLimit(metered api.Module) bool {
	return int64(metered.ExportedGlobal(meter.Stack).Get()|metered.ExportedGlobal(meter.Table).Get()) < 0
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
