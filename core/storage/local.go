package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/internal/roots"
)

// ErrBrokenLink is the error for opening a symbolic link whose target is missing.
var ErrBrokenLink = errors.New("it is a symbolic link to nothing")

// local is the machine's file system. It uses bare descriptors, because os.Open spends several more
// system calls on each file to offer it to the network poller.
type local struct{}

func (local) Stat(_ context.Context, name string) (Info, error) {
	if err := roots.Admit(name); err != nil {
		return Info{}, err
	}
	var st unix.Stat_t
	if err := uninterrupted(func() error { return unix.Stat(name, &st) }); err != nil {
		return Info{}, pathError("stat", name, err)
	}
	return infoOf(&st), nil
}

func (local) Open(_ context.Context, name string) (File, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	fd, err := openAdmitted(name, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	f := &localFile{fd: fd, name: name}
	var st unix.Stat_t
	err = uninterrupted(func() error { return unix.Fstat(f.fd, &st) })
	if err == nil && st.Mode&unix.S_IFMT != unix.S_IFREG {
		err = errors.New("it is not a regular file; save its content to one")
	}
	if err != nil {
		return nil, errors.Join(pathError("open", name, err), f.Close())
	}
	f.info = infoOf(&st)
	return f, nil
}

func openAdmitted(path string, flags int) (fd int, err error) {
	if fd, ok := roots.OpenPlain(path, flags); ok {
		return fd, nil
	}
	if err := roots.Admit(path); err != nil {
		return -1, err
	}
	err = uninterrupted(func() (err error) {
		fd, err = unix.Open(path, flags, 0)
		return err
	})
	if err != nil {
		return -1, pathError("open", path, err)
	}
	return fd, nil
}

func infoOf(st *unix.Stat_t) Info {
	return Info{
		Size: st.Size, Stamp: uint64(st.Mtim.Nano()), Touched: uint64(st.Ctim.Nano()),
		IsFolder: st.Mode&unix.S_IFMT == unix.S_IFDIR,
	}
}

func pathError(verb, name string, err error) error {
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ENAMETOOLONG) {
		err = unix.ENOENT
	}
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ELOOP) {
		if _, linkErr := os.Readlink(name); linkErr == nil {
			err = ErrBrokenLink
		}
	}
	return &fs.PathError{Op: verb, Path: name, Err: err}
}

func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

type localFile struct {
	fd   int
	name string
	info Info
}

func (f *localFile) Info() Info { return f.info }

// Stat describes the open file as it is at present.
func (f *localFile) Stat() (Info, error) {
	var st unix.Stat_t
	if err := uninterrupted(func() error { return unix.Fstat(f.fd, &st) }); err != nil {
		return Info{}, pathError("stat", f.name, err)
	}
	return infoOf(&st), nil
}

func (f *localFile) ReadAt(_ context.Context, p []byte, offset int64) error {
	for len(p) > 0 {
		n, err := unix.Pread(f.fd, p, offset)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return pathError("read", f.name, err)
		case n == 0:
			return pathError("read", f.name, io.ErrUnexpectedEOF)
		}
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

// Map shows the file as read-only memory, which the caller must unmap. That outlives Close.
func (f *localFile) Map() ([]byte, error) {
	return unix.Mmap(f.fd, 0, int(f.info.Size), unix.PROT_READ, unix.MAP_SHARED)
}

func (f *localFile) Close() error { return unix.Close(f.fd) }
