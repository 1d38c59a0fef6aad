package ipc

import "golang.org/x/sys/unix"

// populate is refused before Linux 5.14, where pages are then read as they are touched.
const populate = unix.MADV_POPULATE_READ
