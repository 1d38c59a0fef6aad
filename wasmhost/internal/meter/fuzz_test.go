package meter_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/cedar-engine/cedar-engine/wasmhost/internal/meter"
	wf "github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmfile"
)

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
		if !timer.Stop() || overLimit(p.metered) {
			return
		}
		if want := outcome(t.Context(), p.original, name, args); got != want {
			t.Fatalf("%s gave %s, want %s", name, got, want)
		}
	}
	p.close(t)
}
