package confine

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

var olderCalls, olderForPrograms []uint32

var openFlags = map[uint32]uint32{unix.SYS_OPENAT: 2}
