//go:build !linux

package tenant

import (
	"errors"
	"os"
	"os/exec"
)

var errNotLinux = errors.New("a server runs only on Linux")

func command() *exec.Cmd { return &exec.Cmd{Err: errNotLinux} }

func unmapProgram() {}

func dialWithin(string, string) (*os.File, error) { return nil, errNotLinux }
