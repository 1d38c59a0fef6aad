package client

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// newFile returns nil if it cannot make one, and batches then come as frames.
func newFile() *os.File {
	fd, err := unix.MemfdCreate("cedar-engine-batches", unix.MFD_CLOEXEC)
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), "batches")
}

// reopenAt gives a descriptor with a position of its own, which dup would not.
func reopenAt(file *os.File, position int64) *os.File {
	again, err := os.OpenFile(fmt.Sprintf("/proc/self/fd/%d", file.Fd()), os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	if _, err := again.Seek(position, io.SeekStart); err != nil {
		again.Close()
		return nil
	}
	return again
}

// A failure costs only memory.
func dropPages(file *os.File, offset, size int64) {
	if size > 0 && file != nil {
		_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, size)
	}
}
