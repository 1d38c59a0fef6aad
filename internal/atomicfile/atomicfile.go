// Package atomicfile replaces a file so that a crash leaves either the old content or the new.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// Write replaces the file at path, and makes its folder if need be. It follows a symbolic link.
// A file that exists keeps its mode and, where that is allowed, its owner.
func Write(path string, data []byte) error { return write(path, data, 0o666) }

// WritePrivate is Write for a secret: only its owner can read a new file.
func WritePrivate(path string, data []byte) error { return write(path, data, 0o600) }

func write(path string, data []byte, mode os.FileMode) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	old, _ := os.Stat(path)
	if old != nil && !old.Mode().IsRegular() {
		return os.WriteFile(path, data, mode) // A rename would replace a device or a pipe itself.
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	scratch := path + "." + rand.Text()[:8] + ".tmp"
	file, err := os.OpenFile(scratch, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if old != nil {
		inherit(file, old)
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(scratch, path)
	}
	if err != nil {
		_ = os.Remove(scratch)
	}
	return err
}

// inherit ignores failures: only root may give a file away, and some file systems have no modes.
func inherit(file *os.File, old os.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(stat.Uid), int(stat.Gid))
	}
	_ = file.Chmod(old.Mode().Perm())
}
