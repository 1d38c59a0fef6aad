package arena

import "golang.org/x/sys/unix"

// A failure costs only memory.
func (b *buffer) dropPages() { _ = unix.Madvise(b.data, unix.MADV_REMOVE) }
