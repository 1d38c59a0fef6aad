package cache

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

const usageName = "usage"

func freeSpace(dir string) (int64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	return int64(stat.Bavail) * int64(stat.Bsize), err //nolint:unconvert // The types differ between systems.
}

func readUsage(root string) (used int64, valid bool) {
	data, _ := os.ReadFile(filepath.Join(root, usageName)) // A missing count is not valid.
	if len(data) != 16 || binary.LittleEndian.Uint64(data[8:]) != xxhash.Sum64(data[:8]) {
		return 0, false
	}
	return int64(binary.LittleEndian.Uint64(data)), true
}

// updateUsage replaces the count of bytes in use, while no other process can.
func updateUsage(root string, update func(used int64) int64) error {
	if err := os.MkdirAll(root, 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(root, usageName), os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer file.Close() // This unlocks it.
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	used, valid := readUsage(root)
	if !valid {
		used = total(shelves(root))
		if err := file.Truncate(0); err != nil {
			return err
		}
	}
	data := binary.LittleEndian.AppendUint64(nil, uint64(max(update(used), 0)))
	_, err = file.WriteAt(binary.LittleEndian.AppendUint64(data, xxhash.Sum64(data)), 0)
	return err
}

// admit moves a written entry into place if it fits, and counts it in the same turn. An entry that
// another worker or process has put there meanwhile will do as well.
func (d *diskTier) admit(temp, path string, size int64) (fits bool, err error) {
	usageErr := updateUsage(d.root, func(used int64) int64 {
		if _, absent := os.Lstat(path); absent == nil {
			fits = true
		} else if used+size <= d.limit {
			if err = os.Rename(temp, path); err == nil {
				fits, used = true, used+size
			}
		}
		return used
	})
	return fits && usageErr == nil, errors.Join(err, usageErr)
}

// tidy recounts, which forgets files removed by hand, and makes room for one shelf by removing
// others, the longest unused first. It spares those used since this process opened the tier.
func (d *diskTier) tidy(keep string) error {
	return updateUsage(d.root, func(int64) int64 {
		all := shelves(d.root)
		used := total(all)
		for _, e := range slices.Backward(all) {
			if e.Fingerprint != keep && e.LastUsed.Before(d.opened) && used > d.limit/2 && os.RemoveAll(filepath.Join(d.root, e.Fingerprint)) == nil {
				used -= e.Bytes
			}
		}
		return used
	})
}

// Entry describes the results of one pipeline in a disk cache.
type Entry struct {
	Fingerprint string    `json:"fingerprint"`
	Label       string    `json:"label"`
	Samples     int64     `json:"samples"`
	Bytes       int64     `json:"bytes"`
	LastUsed    time.Time `json:"last_used"`
}

func total(entries []Entry) (bytes int64) {
	for _, e := range entries {
		bytes += e.Bytes
	}
	return bytes
}

// shelves counts each shelf, the last used first. It passes over what it cannot read.
func shelves(root string) []Entry {
	folders, _ := os.ReadDir(root)
	var entries []Entry
	for _, folder := range folders {
		if folder.IsDir() {
			entries = append(entries, survey(root, folder.Name()))
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return b.LastUsed.Compare(a.LastUsed) })
	return entries
}

func survey(root, name string) Entry {
	const abandonedAfter = time.Hour
	e := Entry{Fingerprint: name}
	_ = filepath.WalkDir(filepath.Join(root, name), func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil && !entry.IsDir() {
			info, _ = entry.Info()
		}
		switch {
		case info == nil:
		case entry.Name() == labelName:
			label, _ := os.ReadFile(path)
			e.Label, e.LastUsed = strings.ToValidUTF8(string(label), "?"), info.ModTime()
		case !strings.HasPrefix(entry.Name(), tempPrefix):
			e.Samples++
			e.Bytes += footprint(info.Size())
		case time.Since(info.ModTime()) > abandonedAfter:
			_ = os.Remove(path) // Left by a crash.
		}
		return nil
	})
	return e
}

// List describes what the disk cache in dir holds.
func List(dir string) ([]Entry, error) {
	root := filepath.Join(dir, rootName)
	if _, err := os.ReadDir(root); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return shelves(root), nil
}

// Clear empties the disk cache in dir, and touches nothing else there. Running loaders carry on.
func Clear(dir string) error {
	entries, err := List(dir)
	if len(entries) == 0 {
		return err
	}
	root := filepath.Join(dir, rootName)
	updateErr := updateUsage(root, func(int64) int64 {
		for _, e := range entries {
			err = errors.Join(err, os.RemoveAll(filepath.Join(root, e.Fingerprint)))
		}
		return total(shelves(root))
	})
	return errors.Join(err, updateErr)
}
