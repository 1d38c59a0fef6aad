// Package wasmtest builds guests from source for tests.
package wasmtest

import (
	"bytes"
	"os/exec"
	"testing"
)

// C compiles a file with no libc.
func C(t testing.TB, path string, flags ...string) []byte {
	t.Helper()
	args := []string{"--target=wasm32", "-O2", "-msimd128", "-mbulk-memory", "-nostdlib", "-Wl,--no-entry", "-o", "-", path}
	return output(t, exec.CommandContext(t.Context(), "clang", append(args, flags...)...))
}

func output(t testing.TB, cmd *exec.Cmd) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return out
}
