package scaffold

import (
	"context"
	"errors"
	"path/filepath"

	"golang.org/x/mod/modfile"

	cedarengine "github.com/cedar-engine/cedar-engine"
	"github.com/cedar-engine/cedar-engine/engine/toolchain"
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

func goProgram(ctx context.Context, dir string, options toolchain.Options) ([]string, error) {
	program := filepath.Join(dir, nativeFile)
	return []string{program}, toolchain.GoProgram(ctx, dir, program, options)
}
