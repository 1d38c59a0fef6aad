package roots

import "golang.org/x/sys/unix"

// openWithoutLinks fails if any part of the path is a symbolic link.
func openWithoutLinks(path string, flags int) (fd int, err error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: uint64(flags), Resolve: unix.RESOLVE_NO_SYMLINKS})
}
