package deferred

import "golang.org/x/sys/unix"

// populate gets all the pages in one call. Where the kernel cannot, each faults when it is written.
func populate(memory []byte) { _ = unix.Madvise(memory, unix.MADV_POPULATE_WRITE) }
