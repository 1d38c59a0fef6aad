package wasmhost_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/wasmhost"
	"github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmfile"
)

func TestRefusedModules(t *testing.T) {
	good := faultsModule(t)
	// Each replacement keeps its length, and so the module's structure.
	edit := func(old, replacement string) []byte { return bytes.ReplaceAll(good, []byte(old), []byte(replacement)) }
	for _, test := range []struct {
		module []byte
		limits wasmhost.Limits
		want   string
	}{
		{module: nil, want: "not a WebAssembly module"},
		{module: []byte("\x7fELF\x02\x01\x01"), want: `not a WebAssembly module: it starts with "\x7fELF`},
		{module: []byte("\x00asm\x0d\x00\x01\x00"), want: "component"},
		{module: good[:len(good)/2], want: "ends too soon"},
		{module: []byte("\x00asm\x01\x00\x00\x00"), want: "does not export the function cedar_specs"},
		{module: []byte("\x00asm\x01\x00\x00\x00\x01\x05\xff\xff\xff\xff\x0f"), want: "bad WebAssembly module"},
		{module: edit("cedar_v1", "cedar_v2"), want: `ABI version "cedar_v2", and this engine has "cedar_v1"`},
		{module: edit("wasi_snapshot_preview1", "__wbindgen_placeholder"), want: "cargo tree"},
		{module: edit("\x05panic", "\x05sleep"), want: `imports "sleep" from "cedar_v1", which the host lacks; it needs a newer engine`},
		{module: edit("\x05panic", "\x05asset"), want: "imports asset as (i32, i32, i32, i32, i32) -> ()"},
		{module: edit("random_get", "random_got"), want: "random_got"},
		{module: edit("\x06memory", "\x06memoir"), want: "does not export its memory"},
		{module: edit(`"kind": "map"`, `"kine": "map"`), want: `need a newer engine: json: unknown field "kine"`},
		{module: faultsModule(t, `-DKIND="source"`), want: "a source needs the `extensions` of its files"},
		{module: faultsModule(t, `-DKIND="stream"`), want: "no Wasm operators of the kind stream"},
		{good, wasmhost.Limits{ModuleSize: 1000}, wasmhost.ErrModuleSize.Error()},
		{good, wasmhost.Limits{Memory: 1 << 20}, wasmhost.ErrMemory.Error()},
		{good, wasmhost.Limits{Memory: 3 << 30}, "at most 2.0 GiB"},
		{good, wasmhost.Limits{Time: -1}, "negative"},
	} {
		_, err := wasmhost.Load(t.Context(), test.module, wasmhost.Options{Limits: test.limits})
		expectError(t, err, test.want)
	}
	expectError(t, wasmhost.Check(edit("wasi_snapshot_preview1", "__wbindgen_placeholder")), "wasm-bindgen")
	if err := wasmhost.Check(good); err != nil {
		t.Error(err)
	}
}

func TestAGuestCannotNameTheMeter(t *testing.T) {
	m, err := wasmfile.Parse(invertModule(t))
	if err != nil {
		t.Fatal(err)
	}
	// The first global past the module's own is valid once the module is rewritten.
	refuel := []byte{0, 0x42, 1, 0x24, byte(m.Globals), 0x0b} // i64.const 1; global.set
	m.Sections[wasmfile.TypeSection] = wasmfile.Extend(m.Sections[wasmfile.TypeSection], 1, wasmfile.Signature{}.Append(nil))
	m.Sections[wasmfile.FunctionSection] = wasmfile.Extend(m.Sections[wasmfile.FunctionSection], 1, []byte{byte(len(m.Types))})
	m.Sections[wasmfile.CodeSection] = wasmfile.Extend(m.Sections[wasmfile.CodeSection], 1, wasmfile.AppendBytes(nil, refuel))
	dir := t.TempDir()
	for _, cacheDir := range []string{"", dir, dir} {
		_, err := wasmhost.Load(t.Context(), m.Encode(), wasmhost.Options{CacheDir: cacheDir})
		expectError(t, err, "invalid global index")
	}
}

func TestStamp(t *testing.T) {
	plain := invertModule(t)
	if _, err := wasmhost.Specs(plain); !errors.Is(err, wasmhost.ErrNotStamped) {
		t.Errorf("got %v", err)
	}
	stamped, err := wasmhost.Stamp(t.Context(), plain, wasmhost.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if again, err := wasmhost.Stamp(t.Context(), stamped, wasmhost.Options{}); err != nil || !bytes.Equal(again, stamped) {
		t.Errorf("stamping twice changed the module (error: %v)", err)
	}
	before, after := load(t, plain, wasmhost.Options{}).Provider().Operators[0], load(t, stamped, wasmhost.Options{}).Provider().Operators[0]
	if specs, err := wasmhost.Specs(stamped); err != nil || !reflect.DeepEqual(specs, []op.Spec{before.Spec}) || before.Code != after.Code {
		t.Errorf("got %+v, %v, and the codes %s and %s", specs, err, before.Code, after.Code)
	}
	copy(stamped[bytes.LastIndex(stamped, []byte("Inverts")):], "Deletes")
	_, err = wasmhost.Load(t.Context(), stamped, wasmhost.Options{})
	expectError(t, err, "section differs")
}

func TestCompilationCache(t *testing.T) {
	dir := t.TempDir()
	// use returns the one file in the cache afterwards, if there is one.
	use := func(cacheDir string) (path string, info fs.FileInfo) {
		t.Helper()
		p := load(t, invertModule(t), wasmhost.Options{CacheDir: cacheDir})
		if got := run(t, chunkOf("image", record.NewScalar[uint8](5)), bind(t, p, "invert", nil)).Items[0].Get("image"); got.Data[0] != 250 {
			t.Errorf("got %v", got.Data)
		}
		if files, _ := filepath.Glob(filepath.Join(dir, "*", "*", "*")); len(files) == 1 {
			path = files[0]
			info, _ = os.Stat(path)
		}
		return path, info
	}
	path, first := use(dir)
	if _, second := use(dir); first == nil || !os.SameFile(first, second) {
		t.Fatal("the second load did not use the first one's entry")
	}
	use(filepath.Join(path, "below a file"))

	if err := os.Truncate(path, first.Size()/2); err != nil {
		t.Fatal(err)
	}
	use(dir)
	if _, healed := use(dir); healed == nil || healed.Size() != first.Size() {
		t.Error("the damaged entry was not replaced")
	}
}
