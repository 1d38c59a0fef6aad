// Package indexdir looks after the user's folder of indexes, and removes those that are of no more use.
package indexdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/filelock"
)

const (
	day = 24 * time.Hour
	// An index goes after keptFor without use. While the folder has over keptBytes, it goes after sparedFor.
	keptFor   = 30 * day
	sparedFor = 2 * day
	keptBytes = 4 << 30
	// sourceAttribute names the host and the path of an index's data file, where the file system has attributes.
	sourceAttribute = "user.cedar.source"
)

// Path is where the index of a name belongs.
func Path(name string) string { return filepath.Join(storage.CacheDir(), "indexes", name) }

// Added is called for each new index, with the path or URL of its data file.
func Added(index, source string) {
	markSource(index, source)
	pruneIfDue(filepath.Dir(index))
}

// MarkUsed keeps an index's time within a day of its last use.
func MarkUsed(f *os.File) {
	if info, err := f.Stat(); err == nil && time.Since(info.ModTime()) > day {
		now := time.Now()
		_ = os.Chtimes(f.Name(), now, now) // One in a read-only folder is not removed either.
	}
}

func hostPrefix() string {
	host, _ := os.Hostname()
	return host + ":"
}

func markSource(index, source string) {
	if filepath.IsAbs(source) {
		_ = unix.Setxattr(index, sourceAttribute, []byte(hostPrefix()+source), 0) // Then only its age removes it.
	}
}

// sourceIsGone is false for another host's file, since a home folder may be shared where the data is not.
func sourceIsGone(index, hostPrefix string) bool {
	value := make([]byte, len(hostPrefix)+unix.PathMax)
	n, err := unix.Getxattr(index, sourceAttribute, value)
	if err != nil {
		return false
	}
	source, isLocal := strings.CutPrefix(string(value[:n]), hostPrefix)
	if !isLocal {
		return false
	}
	_, err = os.Stat(source)
	return errors.Is(err, fs.ErrNotExist)
}

// lastPruned has, by folder, the hour in which this process last pruned it.
var lastPruned sync.Map

func pruneIfDue(dir string) {
	hour := time.Now().Truncate(time.Hour).Unix()
	if last, _ := lastPruned.Swap(dir, hour); last != hour {
		prune(dir, keptBytes)
	}
}

// prune removes the indexes of deleted files, those long unused, and what killed builders have left.
// Whatever it cannot remove is left for the next time.
func prune(dir string, limit int64) {
	entries, _ := os.ReadDir(dir)
	host := hostPrefix()
	var kept []fs.FileInfo
	var bytes int64
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, err := entry.Info()
		switch {
		case err != nil || !info.Mode().IsRegular():
		case strings.HasSuffix(path, partSuffix):
			filelock.RemoveIfFree(path)
		case time.Since(info.ModTime()) > keptFor || sourceIsGone(path, host):
			_ = os.Remove(path)
		default:
			kept = append(kept, info)
			bytes += info.Size()
		}
	}
	slices.SortFunc(kept, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, info := range kept {
		if bytes > limit && time.Since(info.ModTime()) > sparedFor && os.Remove(filepath.Join(dir, info.Name())) == nil {
			bytes -= info.Size()
		}
	}
}
