package scaffold

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/internal/atomicfile"
	"github.com/cedar-engine/cedar-engine/wasmhost"
)

// BuildOptions are the settings of one build.
type BuildOptions struct {
	// Subprocess asks for a program and not a Wasm module, where the language offers both.
	Subprocess bool
	// Output gets the compiler's messages, and Log what the plugin logs as it loads.
	Output io.Writer
	Log    *slog.Logger
}

// builder runs a toolchain in a project's folder.
type builder struct {
	*Project
	BuildOptions
	dir     string // absolute
	scratch string
}

// Build compiles the project, and loads the result in the real host. It writes plugin.wasm only if
// that succeeds.
func (p *Project) Build(ctx context.Context, options BuildOptions) (Plugin, []op.Spec, error) {
	if options.Subprocess && p.language.command == nil {
		return Plugin{}, nil, usagef("projects in %s build only as Wasm; those in go and python can be subprocesses", p.language.name)
	}
	dir, err := filepath.Abs(p.Dir)
	if err != nil {
		return Plugin{}, nil, err
	}
	scratch, err := os.MkdirTemp("", "cedar-build-")
	if err != nil {
		return Plugin{}, nil, err
	}
	defer os.RemoveAll(scratch)
	b := &builder{p, options, dir, scratch}
	if options.Subprocess || p.language.compile == nil {
		return b.subprocess(ctx)
	}
	return b.wasm(ctx)
}

func (b *builder) subprocess(ctx context.Context) (Plugin, []op.Spec, error) {
	command, err := b.language.command(b, ctx)
	if err != nil {
		return Plugin{}, nil, err
	}
	plugin := Plugin{Path: filepath.Join(b.Dir, filepath.Base(command[len(command)-1])), command: command}
	specs, err := plugin.Specs(ctx, b.Log)
	return plugin, specs, err
}

func (b *builder) wasm(ctx context.Context) (Plugin, []op.Spec, error) {
	module, err := b.language.compile(b, ctx)
	if err != nil {
		return Plugin{}, nil, err
	}
	if module, err = wasmhost.Stamp(ctx, module, wasmOptions(b.Log)); err != nil {
		return Plugin{}, nil, fmt.Errorf("the plugin compiled, but the engine cannot load it: %w", err)
	}
	plugin := Plugin{Path: filepath.Join(b.Dir, wasmFile)}
	if err := atomicfile.Write(plugin.Path, module); err != nil {
		return Plugin{}, nil, err
	}
	specs, err := wasmhost.Specs(module)
	return plugin, specs, err
}

// need finds a program, or says how to install it.
func need(program, install string) (string, error) {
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

// ask returns what a command prints, and shows the author nothing.
func (b *builder) ask(ctx context.Context, program string, args ...string) (string, error) {
	cmd := b.tool(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = nil, nil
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
func (b *builder) output() string { return filepath.Join(b.scratch, wasmFile) }

// produce runs a compiler that writes to output, and returns the module.
func (b *builder) produce(name string, cmd *exec.Cmd) ([]byte, error) {
	if err := b.run(name, cmd); err != nil {
		return nil, err
	}
	return os.ReadFile(b.output())
}
