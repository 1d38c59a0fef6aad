//go:build !linux || !(amd64 || arm64)

package confine

import "errors"

var errUnsupported = errors.New("the sandbox needs Linux on amd64 or arm64")

// Probe asks the kernel what it offers.
func Probe() Support { return Support{Landlock: errUnsupported} }

// Exec always fails here.
func Exec(Policy, []string, []string, int) error { return errUnsupported }
