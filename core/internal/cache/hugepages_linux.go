package cache

import "golang.org/x/sys/unix"

// preferHugePages spares the first epoch a fault for every 4 KiB that it caches.
func preferHugePages(slab []byte) { _ = unix.Madvise(slab, unix.MADV_HUGEPAGE) }
