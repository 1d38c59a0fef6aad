//go:build !linux

package wire

import "os"

func isMemory(*os.File) bool { return false }
