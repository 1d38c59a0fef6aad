package scaffold

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const rustTarget = "wasm32-unknown-unknown"

func (b *builder) rust(ctx context.Context) ([]byte, error) {
	cargo, err := need("cargo", "get rustup from https://rustup.rs, and run `rustup target add "+rustTarget+"`")
	if err != nil {
		return nil, err
	}
	if err := b.needRustTarget(ctx); err != nil {
		return nil, err
	}
	// Unlike RUSTFLAGS, a flag for the target in --config is added to those of the project's own settings.
	simd := fmt.Sprintf(`target.%s.rustflags=["-Ctarget-feature=+simd128"]`, rustTarget)
	cmd := b.tool(ctx, cargo, "build", "--release", "--lib", "--target", rustTarget, "--config", simd,
		"--message-format", "json-render-diagnostics")
	if flags, set := os.LookupEnv("RUSTFLAGS"); set { // It hides every other source of flags.
		cmd.Env = append(cmd.Environ(), "RUSTFLAGS=-Ctarget-feature=+simd128 "+flags)
	}
	var messages bytes.Buffer
	cmd.Stdout = &messages
	if err := b.run("cargo", cmd); err != nil {
		return nil, err
	}
	module := lastModule(messages.Bytes())
	if module == "" {
		return nil, fmt.Errorf("cargo made no Wasm module in %s: add `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml", b.Dir)
	}
	return os.ReadFile(module)
}

func (b *builder) needRustTarget(ctx context.Context) error {
	rustc, set := os.LookupEnv("RUSTC")
	if !set {
		rustc = "rustc"
	}
	libraries, err := b.ask(ctx, rustc, "--print", "target-libdir", "--target", rustTarget)
	if err != nil || exists(libraries) {
		return err
	}
	install := "rustup target add " + rustTarget
	if _, err := exec.LookPath("rustup"); err != nil {
		install = "with conda, add rust-std-" + rustTarget + " in the same version as rust; " +
			"otherwise get rustup from https://rustup.rs, and run `" + install + "`"
	}
	return fmt.Errorf("the Rust target %s is missing. To install it: %s", rustTarget, install)
}

// lastModule finds the module in cargo's messages, as settings and workspaces can put it anywhere.
// Dependencies come first, and one of them may make a module too.
func lastModule(messages []byte) (module string) {
	for line := range bytes.Lines(messages) {
		var artifact struct{ Filenames []string }
		if json.Unmarshal(line, &artifact) != nil {
			continue // A macro may print to the same stream.
		}
		for _, name := range artifact.Filenames {
			if filepath.Ext(name) == ".wasm" {
				module = name
			}
		}
	}
	return module
}
