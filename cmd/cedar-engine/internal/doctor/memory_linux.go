package doctor

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/internal/arena"
)

func sharedMemory(context.Context) Finding {
	const name = "shared memory"
	fd, err := unix.MemfdCreate("doctor", unix.MFD_CLOEXEC)
	if err == nil {
		buffers := arena.New(os.NewFile(uintptr(fd), "doctor"))
		var data []byte
		data, err = buffers.Alloc(1)
		buffers.Free(data)
		err = errors.Join(err, buffers.Close())
	}
	if err != nil {
		return Finding{name, Failed, err.Error(), "the Python loader needs memfd_create and mmap: allow them in the sandbox"}
	}
	return Finding{Name: name, Status: OK, Detail: "memfd; the size of /dev/shm does not matter"}
}
