package wasmhost

import (
	"errors"
	"fmt"
	"strings"

	wf "github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmfile"
)

const (
	abiPrefix  = "cedar_v"
	abiModule  = abiPrefix + "1"
	wasiModule = "wasi_snapshot_preview1"

	exportInitialize = "_initialize"
	exportSpecs      = "cedar_specs"
	exportBuffer     = "cedar_buffer"
	exportSetup      = "cedar_setup"
	exportRun        = "cedar_run"
	exportFlush      = "cedar_flush"
)

// Check reports, without compiling or running anything, why a module is not a plugin for this host:
// another ABI version, an import that the host lacks, or a missing export. Its errors name the fix.
func Check(module []byte) error {
	m, err := wf.Parse(module)
	if err != nil {
		return err
	}
	return checkInterface(m)
}

func checkInterface(m *wf.Module) error {
	for _, imp := range m.Imports {
		if err := checkImport(imp); err != nil {
			return err
		}
	}
	if _, isCommand := m.Exports["_start"]; isCommand && importsFrom(m, wasiModule) {
		return errors.New("it is a WASI command, which exits; build a reactor (Go: -buildmode=c-shared, C: -mexec-model=reactor, Rust: a cdylib)")
	}
	for _, want := range []struct{ name, signature string }{
		{exportSpecs, "() -> (i32)"},
		{exportBuffer, "(i32) -> (i32)"},
		{exportSetup, "(i32, i32, i64, i32) -> ()"},
		{exportRun, "(i32, i32) -> ()"},
	} {
		if err := checkExport(m, want.name, want.signature); err != nil {
			return err
		}
	}
	if export, ok := m.Exports["memory"]; !ok || export.Kind != wf.MemoryExport {
		return errors.New(`it does not export its memory as "memory"`)
	}
	if !importsFrom(m, abiModule) {
		return fmt.Errorf("it does not import %s.reply, so it can return no results", abiModule)
	}
	return nil
}

func checkExport(m *wf.Module, name, signature string) error {
	export, ok := m.Exports[name]
	index := int64(export.Index) - int64(len(m.Imports))
	if !ok || export.Kind != wf.FunctionExport || index < 0 || index >= int64(len(m.Functions)) {
		return fmt.Errorf("it is not a cedar-engine plugin: it does not export the function %s; `cedar-engine plugin new` makes one", name)
	}
	if have := m.Functions[index].String(); have != signature {
		return fmt.Errorf("its export %s is %s, but must be %s", name, have, signature)
	}
	return nil
}

func checkImport(imp wf.Import) error {
	switch provided := hostModules[imp.Module][imp.Name]; {
	case imp.Module == wasiModule:
		return nil
	case provided.call != nil:
		if have, want := imp.String(), provided.signature().String(); have != want {
			return fmt.Errorf("it imports %s as %s, but that is %s", imp.Name, have, want)
		}
		return nil
	case imp.Module != abiModule && strings.HasPrefix(imp.Module, abiPrefix):
		return fmt.Errorf("it uses the ABI version %q, and this engine has %q; upgrade the engine, or run `cedar-engine plugin upgrade` and rebuild", imp.Module, abiModule)
	}
	return &ImportError{imp.Module, imp.Name}
}

// ImportError is the error for a function that a module needs and the host lacks.
type ImportError struct{ Module, Name string }

func (e *ImportError) Error() string {
	return fmt.Sprintf("it imports %q from %q, which the host lacks; %s", e.Name, e.Module, importFix(e))
}

func importFix(imp *ImportError) string {
	switch name := imp.Module + "." + imp.Name; {
	case imp.Module == abiModule:
		return "it needs a newer engine"
	case strings.Contains(name, "wbindgen") || strings.Contains(name, "__wbg"):
		return "a dependency uses wasm-bindgen, which needs JavaScript. Find it with `cargo tree --target wasm32-unknown-unknown -i wasm-bindgen`, " +
			"and turn off its js, wasm_js or wasmbind feature"
	case imp.Module == "gojs":
		return "build with GOOS=wasip1 -buildmode=c-shared, not GOOS=js"
	case name == "env.abort" || name == "env.trace" || strings.HasPrefix(name, "env.console."):
		return "AssemblyScript expects JavaScript to supply it. Use the SDK's abort and log, as a project from `cedar-engine plugin new` does"
	case name == "env.seed" || name == "env.Date.now":
		return "a plugin has no clock or entropy. Use the SDK's random stream instead of Math.random and Date"
	case strings.Contains(name, "emscripten"):
		return "build with clang --target=wasm32 or wasi-sdk, not Emscripten"
	case imp.Module == "env":
		return "the linker found no definition of it. Define it, or drop the dependency that needs it"
	}
	return "a plugin may import only " + abiModule + " and " + wasiModule
}

func importsFrom(m *wf.Module, module string) bool {
	for _, imp := range m.Imports {
		if imp.Module == module {
			return true
		}
	}
	return false
}
