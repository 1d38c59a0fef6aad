// Package filelock lets one process at a time hold a file. Closing the file, or dying, lets go of it.
package filelock

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// ErrHeld means that another process holds the file.
var ErrHeld = errors.New("the file is locked")

// NFS locks only what is open for writing. A link could lead a holder to overwrite another file.
const forWriting = os.O_RDWR | os.O_CREATE | syscall.O_NOFOLLOW

// Lock waits for the file at path, and makes it and its folder if need be.
func Lock(path string, mode fs.FileMode) (*os.File, error) {
	return lock(path, forWriting, mode, syscall.LOCK_EX)
}

// TryLock is Lock, but returns ErrHeld rather than wait.
func TryLock(path string, mode fs.FileMode) (*os.File, error) {
	return lock(path, forWriting, mode, syscall.LOCK_EX|syscall.LOCK_NB)
}

// LockFolder waits for a folder that exists.
func LockFolder(path string) (*os.File, error) { return lock(path, os.O_RDONLY, 0, syscall.LOCK_EX) }

// RemoveIfFree removes a file that nobody holds, as one that a killed process has left. It makes none, and ignores faults.
func RemoveIfFree(path string) {
	if file, err := lock(path, forWriting&^os.O_CREATE, 0, syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		_ = os.Remove(path)
		file.Close()
	}
}

func lock(path string, flags int, mode fs.FileMode, how int) (*os.File, error) {
	if flags&os.O_CREATE != 0 {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return nil, err
		}
	}
	for {
		file, err := os.OpenFile(path, flags, mode)
		if err != nil {
			return nil, err
		}
		err = syscall.Flock(int(file.Fd()), how)
		if err == nil {
			err = checkPlace(file, path)
		}
		if err == nil {
			return file, nil
		}
		file.Close()
		switch {
		case errors.Is(err, syscall.EWOULDBLOCK):
			return nil, ErrHeld
		case !errors.Is(err, syscall.EINTR) && !errors.Is(err, syscall.ESTALE) && !errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("cannot lock %s: %w", path, err)
		}
	}
}

// checkPlace gives fs.ErrNotExist if the last holder replaced or removed the file after it was opened.
func checkPlace(file *os.File, path string) error {
	held, err := file.Stat()
	if err != nil {
		return err
	}
	current, err := os.Stat(path)
	if err == nil && !os.SameFile(held, current) {
		return fs.ErrNotExist
	}
	return err
}
