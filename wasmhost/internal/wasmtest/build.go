// Package wasmtest builds guests from source for tests.
package wasmtest

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// C compiles a file with no libc.
func C(t testing.TB, path string, flags ...string) []byte {
	t.Helper()
	args := []string{"--target=wasm32", "-O2", "-msimd128", "-mbulk-memory", "-nostdlib", "-Wl,--no-entry", "-o", "-", path}
	return output(t, "", "clang", append(args, flags...)...)
}

// Rust builds the crate in a folder.
func Rust(t testing.TB, dir string) []byte {
	t.Helper()
	messages := output(t, dir, "cargo", "build", "--release", "--target=wasm32-unknown-unknown", "--message-format=json-render-diagnostics")
	var path string
	for line := range bytes.Lines(messages) {
		var message struct{ Filenames []string }
		if json.Unmarshal(line, &message) == nil && len(message.Filenames) > 0 && filepath.Ext(message.Filenames[0]) == ".wasm" {
			path = message.Filenames[0]
		}
	}
	module, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return module
}

// outputs keeps a test binary from running the same build twice.
var outputs sync.Map

func output(t testing.TB, dir, program string, args ...string) []byte {
	t.Helper()
	key := dir + " " + strings.Join(args, " ")
	if out, ok := outputs.Load(key); ok {
		return out.([]byte)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	outputs.Store(key, out)
	return out
}
