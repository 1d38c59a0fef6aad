package wasmhost

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	// cacheSize bounds the compiled modules on disk. Each build of a plugin adds one, of up to tens of MiB.
	cacheSize = 1 << 30
	// inUseTime spares what another process may be compiling or loading.
	inUseTime = time.Hour
)

// markUsed reports whether a module has a folder in the cache, whose time is that of its last use.
func markUsed(dir string) bool {
	now := time.Now()
	_ = os.Chtimes(dir, now, now) // The cache may be read-only.
	_, err := os.Stat(dir)
	return err == nil
}

// evict removes the modules that were used longest ago, until the rest fit in limit. It ignores faults,
// which cost only space.
func evict(cacheDir string, limit int64) {
	entries, _ := os.ReadDir(cacheDir)
	var modules []fs.FileInfo
	for _, entry := range entries {
		sum, nameErr := hex.DecodeString(entry.Name())
		if info, err := entry.Info(); err == nil && info.IsDir() && nameErr == nil && len(sum) == sha256.Size {
			modules = append(modules, info)
		}
	}
	slices.SortFunc(modules, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, module := range modules {
		dir := filepath.Join(cacheDir, module.Name())
		if total += folderSize(dir); total > limit && time.Since(module.ModTime()) > inUseTime {
			_ = os.RemoveAll(dir)
		}
	}
}

func folderSize(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(path); err == nil && !info.IsDir() {
			total += info.Size()
		}
		return nil
	})
	return total
}
