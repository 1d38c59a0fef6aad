//go:build !linux

package ipc

import "golang.org/x/sys/unix"

const populate = unix.MADV_WILLNEED
