//go:build cgo && (amd64 || arm64)

package ffmpeg

// #cgo CFLAGS: -O2 -Wall
// #cgo LDFLAGS: -ldl -lpthread
import "C"

import (
	"os"

	"golang.org/x/sys/unix"
)

// hasHelper says that this program holds the helper's code.
const hasHelper = true

// newMemory returns a file that the helper cannot shrink, which would fault the engine's mapping.
func newMemory(size int64) (*os.File, error) {
	fd, err := unix.MemfdCreate(ProgramName, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), ProgramName)
	if err = file.Truncate(size); err == nil {
		_, err = unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
