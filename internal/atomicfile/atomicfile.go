// Package atomicfile replaces a file so that a crash leaves either the old content or the new.
package atomicfile

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/cedar-engine/cedar-engine/internal/filelock"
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
	return Fill(path, filepath.Dir(path), mode, func(file *os.File) error {
		if old != nil {
			inherit(file, old)
		}
		_, err := file.Write(data)
		return err
	})
}

// Fill has fill write a hidden file in the scratch folder, and moves that to path only if it succeeds.
func Fill(path, scratch string, mode os.FileMode, fill func(*os.File) error) error {
	if err := errors.Join(os.MkdirAll(scratch, 0o777), os.MkdirAll(filepath.Dir(path), 0o777)); err != nil {
		return err
	}
	removeAbandoned(scratch, filepath.Base(path))
	partial := filepath.Join(scratch, "."+rand.Text()+".tmp")
	file, release, err := create(partial, mode)
	if err != nil {
		return err
	}
	defer release()
	if err = fill(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial)
	}
	return err
}

// LinkOrCopy makes path a symbolic link to target, unless it exists. Where links cannot be made, as in a
// confined process, it makes a copy.
func LinkOrCopy(target, path string) error {
	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	if _, err := os.Lstat(path); err == nil || os.Symlink(target, path) == nil {
		return nil
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(folder, target)
	}
	content, err := os.Open(target)
	if err != nil {
		return err
	}
	defer content.Close()
	return Fill(path, folder, 0o666, func(file *os.File) error {
		_, err := io.Copy(file, content)
		return err
	})
}

// Update lets one process at a time change a file. A missing file is made, and starts empty.
func Update(path string, change func(old []byte) ([]byte, error)) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := filelock.Lock(path, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	old, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	data, err := change(old)
	if err != nil || bytes.Equal(data, old) {
		return err
	}
	return Write(path, data)
}

// inherit ignores failures: only root may give a file away, and some file systems have no modes.
func inherit(file *os.File, old os.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(stat.Uid), int(stat.Gid))
	}
	_ = file.Chmod(old.Mode().Perm())
}
