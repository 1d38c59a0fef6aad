package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cedar-engine/cedar-engine/engine/toolchain"
	"github.com/cedar-engine/cedar-engine/internal/requirements"
	"github.com/cedar-engine/cedar-engine/internal/shell"
)

const pythonFile = "plugin.py"

// findMissing prints the packages that the SDK needs and the interpreter lacks.
const findMissing = `
from importlib.util import find_spec
print(*(package for module, package in [("numpy", "numpy"), ("grpc", "grpcio")] if not find_spec(module)))`

// pythonScript has nothing to compile.
func pythonScript(ctx context.Context, dir string, _ toolchain.Options) ([]string, error) {
	command, err := pythonCommand(ctx, filepath.Join(dir, pythonFile))
	if err != nil {
		return nil, err
	}
	missing, err := toolchain.Ask(ctx, dir, command[0], "-c", findMissing)
	if err == nil && missing != "" {
		err = fmt.Errorf("%s lacks packages that a plugin needs. To install them: %s -m pip install %s", command[0], shell.Quote(command[0]), missing)
	}
	return command, err
}

// pythonCommand also checks that the interpreter has the dependencies that are declared beside the script.
func pythonCommand(ctx context.Context, script string) ([]string, error) {
	python, err := toolchain.Need(cmp.Or(os.Getenv("CEDAR_PYTHON"), "python3"), "get Python 3.10 or later from https://www.python.org, or set CEDAR_PYTHON to its path")
	if err != nil {
		return nil, err
	}
	m, err := readMetadata(filepath.Dir(script))
	if err != nil {
		return nil, err
	}
	if m != nil {
		if err := requirements.Check(ctx, python, m.Dependencies, nil); err != nil {
			return nil, fmt.Errorf("%s: %w", script, err)
		}
	}
	script, err = filepath.Abs(script)
	return []string{python, script}, err
}
