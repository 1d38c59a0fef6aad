package toolchain

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/atomicfile"
	"github.com/cedar-engine/cedar-engine/wasmhost"
)

const rustTarget = "wasm32-unknown-unknown"

//go:embed rustc.sh
var rustcWrapper []byte

// devProfile keeps the release profile's checks, so that both builds compute the same. Dependencies
// are built once, and stay optimized.
var devProfile = []string{
	`inherits="release"`, `opt-level=1`, `lto="off"`, `codegen-units=16`, `incremental=true`,
	`debug="limited"`, `strip="none"`, `package."*".opt-level=2`,
}

// generatorCrate matches the id of a package of random generators. Those of the rand family all need rand_core.
var generatorCrate = regexp.MustCompile(`#(rand_core|fastrand|nanorand|oorandom)@`)

func (b *builder) rust(ctx context.Context) ([]byte, error) {
	if _, err := Need("cargo", "get rustup from https://rustup.rs, and run `rustup target add "+rustTarget+"`"); err != nil {
		return nil, err
	}
	if err := b.needRustTarget(ctx); err != nil {
		return nil, err
	}
	built, err := b.cargo(ctx)
	if err != nil {
		return nil, err
	}
	// Dependencies come first, and one of them may make a module too.
	var path string
	for _, a := range built {
		path = cmp.Or(a.file(".wasm"), path)
	}
	if path == "" {
		return nil, fmt.Errorf("cargo made no Wasm module in %s: add `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml", b.dir)
	}
	module, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if module, err = b.fillSeeds(module); err != nil {
		return nil, err
	}
	if err := b.checkImports(ctx, module, built); err != nil {
		return nil, err
	}
	b.warnOfStubs(module, built)
	if slices.ContainsFunc(built, func(a artifact) bool { return generatorCrate.MatchString(a.Package) }) {
		module = wasmhost.AppendSection(module, wasmhost.RandSection, []byte{1})
	}
	return module, b.noteCargoInputs(ctx, path, built)
}

// cargo builds the library, and returns what it made, as settings and workspaces can put that anywhere.
func (b *builder) cargo(ctx context.Context) (built []artifact, err error) {
	// cargo does not notice a change of wrapper, so a flag names it.
	version := fmt.Sprintf("%.8x", sha256.Sum256(rustcWrapper))
	wrapper := filepath.Join(storage.CacheDir(), "rustc-"+version)
	if writeScript(wrapper, rustcWrapper) != nil { // The temporary folder comes second, as many forbid programs there.
		wrapper = filepath.Join(b.scratch, "rustc")
		if err := writeScript(wrapper, rustcWrapper); err != nil {
			return nil, err
		}
	}
	flags := []string{"-Ctarget-feature=+simd128", "--cfg=cedar_" + version}
	// Unlike RUSTFLAGS, a flag for the target in --config is added to those of the project's own settings.
	args := []string{"build", "--lib", "--target", rustTarget, "--message-format", "json-render-diagnostics",
		"--config", fmt.Sprintf(`target.%s.rustflags=[%q, %q]`, rustTarget, flags[0], flags[1])}
	if b.Dev {
		args = append(args, "--profile", "cedar-dev")
		for _, setting := range devProfile {
			args = append(args, "--config", "profile.cedar-dev."+setting)
		}
	} else {
		args = append(args, "--release")
	}
	cmd := b.tool(ctx, "cargo", args...)
	cmd.Env = append(cmd.Environ(), "RUSTC_WRAPPER="+wrapper, "CEDAR_RUSTC_WRAPPER="+os.Getenv("RUSTC_WRAPPER"))
	if own, set := os.LookupEnv("RUSTFLAGS"); set { // It hides every other source of flags.
		cmd.Env = append(cmd.Env, "RUSTFLAGS="+strings.Join(append(flags, own), " "))
	}
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, io.MultiWriter(b.Output, &stderr)
	if err := b.run("cargo", cmd); err != nil {
		return nil, b.explainCargo(ctx, err, stderr.String())
	}
	for line := range bytes.Lines(stdout.Bytes()) {
		var a artifact
		if json.Unmarshal(line, &a) == nil { // A macro may print to the same stream.
			built = append(built, a)
		}
	}
	return built, nil
}

func writeScript(path string, text []byte) error {
	if have, err := os.ReadFile(path); err != nil || !bytes.Equal(have, text) {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), atomicfile.Write(path, text)); err != nil {
			return err
		}
	}
	return os.Chmod(path, 0o755)
}

// makeWord is a path in a file of dependencies, where a backslash escapes a space.
var makeWord = regexp.MustCompile(`(?:\\ |\S)+`)

// noteCargoInputs finds the files of path dependencies, of the workspace and of include_bytes!.
func (b *builder) noteCargoInputs(ctx context.Context, module string, built []artifact) error {
	rule, err := os.ReadFile(strings.TrimSuffix(module, ".wasm") + ".d")
	if err != nil {
		return err
	}
	_, paths, _ := strings.Cut(string(rule), ": ")
	for _, word := range makeWord.FindAllString(paths, -1) {
		// What a build script generates follows from its own inputs.
		if path := strings.ReplaceAll(word, `\ `, " "); !strings.HasPrefix(path, filepath.Dir(module)) {
			b.read = append(b.read, path)
		}
	}
	for _, a := range built {
		if a.Manifest != "" && strings.Contains(a.Package, "path+file:") {
			b.read = append(b.read, a.Manifest)
		}
	}
	workspace, err := Ask(ctx, b.dir, "cargo", "locate-project", "--workspace", "--message-format", "plain")
	b.read = append(b.read, workspace, filepath.Join(filepath.Dir(workspace), "Cargo.lock"))
	return err
}

func (b *builder) needRustTarget(ctx context.Context) error {
	rustc, set := os.LookupEnv("RUSTC")
	if !set {
		rustc = "rustc"
	}
	libraries, err := Ask(ctx, b.dir, rustc, "--print", "target-libdir", "--target", rustTarget)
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
