//go:build !linux

package tenant

import (
	"errors"
	"os/exec"
)

func command() *exec.Cmd { return &exec.Cmd{Err: errors.New("a server runs only on Linux")} }
