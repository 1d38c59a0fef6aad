package toolchain

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/atomicfile"
	"github.com/cedar-engine/cedar-engine/wasmhost"
)

// Options are the settings of one build.
type Options struct {
	// Dev asks for a quick build of slower code, whose faults have backtraces.
	Dev bool
	// Output gets the compiler's messages. Log, which may be nil, gets warnings and what the plugin logs as it loads.
	Output io.Writer
	Log    *slog.Logger
}

// builder runs a toolchain in a project's folder.
type builder struct {
	Options
	language language
	dir      string // absolute
	scratch  string
	// read has absolute paths of the compiler's inputs, at least of those that are not among the project's sources.
	read []string
}

func newBuilder(dir string, options Options) (*builder, error) {
	l, err := detect(dir)
	if err != nil {
		return nil, err
	}
	if l.compile == nil {
		return nil, fmt.Errorf("a Python plugin takes a `command` in place of a path: [python3, %s]", filepath.Join(dir, "plugin.py"))
	}
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	// Compilers report real paths, and ".." must mean the same from either side.
	if dir, err = filepath.Abs(dir); err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	return &builder{Options: options, language: l, dir: dir}, err
}

func (b *builder) build(ctx context.Context) (module []byte, err error) {
	if b.scratch, err = os.MkdirTemp("", "cedar-build-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(b.scratch)
	started := time.Now()
	if module, err = b.language.compile(b, ctx); err != nil {
		return nil, err
	}
	inputs, err := b.recordInputs(started)
	if err != nil {
		return nil, err
	}
	module = wasmhost.AppendSection(module, inputsSection, inputs)
	if b.Dev {
		module = wasmhost.AppendSection(module, wasmhost.DevSection, []byte{1})
	}
	if module, err = wasmhost.Stamp(ctx, module, wasmhost.Options{Log: b.Log, CacheDir: filepath.Join(storage.CacheDir(), "wasm")}); err != nil {
		return nil, fmt.Errorf("the plugin compiled, but the engine cannot load it: %w", err)
	}
	return module, atomicfile.Write(filepath.Join(b.dir, ModuleFile), module)
}

// Need finds a program, or says how to install it.
func Need(program, install string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", fmt.Errorf("%s was not found. To install it: %s", program, install)
	}
	return filepath.Abs(path)
}

// tool prepares a command in the project's folder. Its messages go to the author.
func (b *builder) tool(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = b.dir, b.Output, b.Output
	// Compilers stop their own children on an interrupt, which they cannot do when killed.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 3 * time.Second
	return cmd
}

// Ask returns what a command prints in a folder, and shows the author nothing.
func Ask(ctx context.Context, dir, program string, args ...string) (string, error) {
	cmd := (&builder{dir: dir}).tool(ctx, program, args...)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s failed: %s", filepath.Base(program), bytes.TrimSpace(exit.Stderr))
	}
	return string(bytes.TrimSpace(out)), err
}

func (b *builder) run(name string, cmd *exec.Cmd) error {
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s failed (%w); see its messages above", name, err)
	}
	return nil
}

// output is where a compiler writes the module before it is checked.
func (b *builder) output() string { return filepath.Join(b.scratch, ModuleFile) }

// produce runs a compiler that writes to output, and returns the module.
func (b *builder) produce(name string, cmd *exec.Cmd) ([]byte, error) {
	if err := b.run(name, cmd); err != nil {
		return nil, err
	}
	return os.ReadFile(b.output())
}
