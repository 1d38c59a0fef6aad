package wire

import (
	"os"

	"golang.org/x/sys/unix"
)

// isMemory tells a memfd from a file, pipe or socket, which could stall the process that maps it or
// open a way out of its sandbox.
func isMemory(file *os.File) bool {
	_, err := unix.FcntlInt(file.Fd(), unix.F_GET_SEALS, 0)
	return err == nil
}
