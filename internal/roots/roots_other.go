//go:build !linux

package roots

import "errors"

func openWithoutLinks(string, int) (fd int, err error) { return -1, errors.ErrUnsupported }
