package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// firstRoot is the folder of version 1, which has a file for each sample. Those are counted and removed, but not read.
const firstRoot = "cedar-v1"

// Entry describes the results of one pipeline in a disk cache.
type Entry struct {
	Fingerprint string    `json:"fingerprint"`
	Label       string    `json:"label"`
	Samples     int64     `json:"samples"`
	Bytes       int64     `json:"bytes"`
	LastUsed    time.Time `json:"last_used"`

	path string
}

func total(entries []Entry) (bytes int64) {
	for _, e := range entries {
		bytes += e.Bytes
	}
	return bytes
}

// partitions counts each partition, the last used first. It passes over what it cannot read.
func partitions(dir string) []Entry {
	var entries []Entry
	for _, root := range []string{rootName, firstRoot} {
		folders, _ := os.ReadDir(filepath.Join(dir, root))
		for _, folder := range folders {
			if folder.IsDir() {
				entries = append(entries, survey(filepath.Join(dir, root, folder.Name())))
			}
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return b.LastUsed.Compare(a.LastUsed) })
	return entries
}

func survey(folder string) Entry {
	e := Entry{Fingerprint: filepath.Base(folder), path: folder}
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, _ := entry.Info(); info != nil {
				e.add(path, info)
			}
		}
		return nil
	})
	return e
}

func (e *Entry) add(path string, file fs.FileInfo) {
	const abandonedAfter, block = time.Hour, 4096
	switch {
	case file.Name() == labelName:
		label, _ := os.ReadFile(path)
		e.Label, e.LastUsed = strings.ToValidUTF8(string(label), "?"), file.ModTime()
	case strings.HasSuffix(path, indexSuffix):
		e.Samples += file.Size() / recordSize
		e.Bytes += file.Size()
	case !strings.HasSuffix(path, slabSuffix):
		e.Samples++
		e.Bytes += (file.Size() + block - 1) / block * block
	case time.Since(file.ModTime()) > abandonedAfter:
		// A writer that was killed has left a hole at the slab's end.
		e.Bytes += min(file.Size(), file.Sys().(*syscall.Stat_t).Blocks*512)
	default:
		e.Bytes += file.Size()
	}
}

// List describes what the disk cache in dir holds.
func List(dir string) ([]Entry, error) {
	for _, root := range []string{rootName, firstRoot} {
		if _, err := os.ReadDir(filepath.Join(dir, root)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return partitions(dir), nil
}

// Clear empties the disk cache in dir, and touches nothing else there. Running loaders carry on.
func Clear(dir string) error {
	entries, err := List(dir)
	if len(entries) == 0 {
		return err
	}
	updateErr := updateUsage(dir, func(int64) int64 {
		for _, e := range entries {
			err = errors.Join(err, os.RemoveAll(e.path))
		}
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, firstRoot)))
		return total(partitions(dir))
	})
	return errors.Join(err, updateErr)
}
