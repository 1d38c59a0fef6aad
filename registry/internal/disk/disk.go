// Package disk changes files so that other processes, and a crash, see either the old content or the new.
package disk

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Write fills a new file in the scratch folder, and moves it to path only if that succeeds.
func Write(path, scratch string, mode fs.FileMode, fill func(io.Writer) error) error {
	if err := errors.Join(os.MkdirAll(scratch, 0o777), os.MkdirAll(filepath.Dir(path), 0o777)); err != nil {
		return err
	}
	partial := filepath.Join(scratch, "."+rand.Text()+".tmp")
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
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

// Replace is Write for a small file.
func Replace(path string, data []byte) error {
	return Write(path, filepath.Dir(path), 0o666, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Update lets one process at a time change a file. A missing file is made, and starts empty.
func Update(path string, change func(old []byte) ([]byte, error)) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := hold(path)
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
	return Replace(path, data)
}

// hold locks the file that is at path. Whoever held it before may have replaced it meanwhile.
func hold(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	for {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666) // NFS locks only what is open for writing.
		if err != nil {
			return nil, err
		}
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
		if err == nil {
			var held, current fs.FileInfo
			if held, err = file.Stat(); err == nil {
				current, err = os.Stat(path)
			}
			if err == nil && os.SameFile(held, current) {
				return file, nil
			}
		}
		file.Close()
		if err != nil && !errors.Is(err, syscall.EINTR) && !errors.Is(err, syscall.ESTALE) && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("cannot lock %s: %w", path, err)
		}
	}
}
