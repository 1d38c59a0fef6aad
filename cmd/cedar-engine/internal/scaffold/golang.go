package scaffold

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"

	"golang.org/x/mod/modfile"

	cedarengine "github.com/cedar-engine/cedar-engine"
)

const (
	goModulePath = "github.com/cedar-engine/cedar-engine"
	goSDKVersion = "1.26.0"
)

// goSDKModule is the engine's go.mod less the Jinja library, which the SDK does not use, and which would
// hold plugins to a newer Go.
func goSDKModule() ([]byte, error) {
	text, err := cedarengine.SDKs.ReadFile("go.mod")
	if err != nil {
		return nil, err
	}
	module, err := modfile.Parse("go.mod", text, nil)
	if err != nil {
		return nil, err
	}
	module.DropToolchainStmt()
	if err := errors.Join(module.DropRequire("github.com/ardanlabs/jinja"), module.AddGoStmt(goSDKVersion)); err != nil {
		return nil, err
	}
	module.Cleanup()
	return module.Format()
}

func (b *builder) goWasm(ctx context.Context) ([]byte, error) {
	cmd, err := b.goBuild(ctx, "-buildmode=c-shared", "-ldflags=-s", "-o", b.output())
	if err != nil {
		return nil, err
	}
	cmd.Env = append(cmd.Env, "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	return b.produce("go", cmd)
}

func (b *builder) goProgram(ctx context.Context) ([]string, error) {
	program := filepath.Join(b.dir, nativeFile)
	cmd, err := b.goBuild(ctx, "-o", program)
	if err != nil {
		return nil, err
	}
	return []string{program}, b.run("go", cmd)
}

func (b *builder) goBuild(ctx context.Context, flags ...string) (*exec.Cmd, error) {
	goTool, err := need("go", "get Go from https://go.dev/dl, or run `conda install -c conda-forge go`")
	if err != nil {
		return nil, err
	}
	// Checkpoints and caches know a plugin by its bytes, which must not change with its folder or commit.
	args := append([]string{"build", "-trimpath", "-buildvcs=false"}, flags...)
	var env []string
	if b.hasSDKCopy() {
		// The project stands alone, whatever workspace lies above it, and go.mod follows the SDK's needs.
		env = []string{"GOWORK=off"}
		if !exists(filepath.Join(b.dir, "vendor")) {
			args = append(args, "-mod=mod")
		}
	}
	cmd := b.tool(ctx, goTool, append(args, ".")...)
	cmd.Env = append(cmd.Environ(), env...)
	return cmd, nil
}
