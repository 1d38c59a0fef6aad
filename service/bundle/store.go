package bundle

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/cedar-engine/cedar-engine/internal/atomicfile"
)

const (
	blobsName, foldersName = "sha256", "folders"
	// What has been asked for this recently is not removed to make room, as a pipeline may be about to open it.
	keepFor = time.Hour
)

// ErrLimit marks the refusal of a file for its size.
var ErrLimit = errors.New("over the limit")

// Limits bound a store, in bytes. Zero is no bound.
type Limits struct{ Blob, Total int64 }

// Store keeps files by digest. Processes may share its folder, though each enforces the total by itself.
type Store struct {
	dir    string
	limits Limits

	mu       sync.Mutex
	arriving int64
}

// OpenStore makes the folder if need be.
func OpenStore(dir string, limits Limits) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	limits = Limits{cmp.Or(limits.Blob, math.MaxInt64/4), cmp.Or(limits.Total, math.MaxInt64/4)}
	return &Store{dir: dir, limits: limits}, os.MkdirAll(filepath.Join(dir, blobsName), 0o700)
}

// Dir is the store's folder.
func (s *Store) Dir() string { return s.dir }

func blobPath(store string, f File) string { return filepath.Join(store, blobsName, f.Digest) }

// touch puts off a file's removal. A confined process may not, and then at worst is sent the file again.
func touch(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) }

// Missing lists the manifest's files that the store lacks, each content once. It refuses at once what could never fit.
func (s *Store) Missing(m Manifest) (missing []File, err error) {
	if err := m.check(); err != nil {
		return nil, err
	}
	seen, total := map[string]bool{}, int64(0)
	for _, f := range m.Files() {
		if seen[f.Digest] {
			continue
		}
		if err := s.admit(f, total); err != nil {
			return nil, err
		}
		seen[f.Digest], total = true, total+f.Size
		if touch(blobPath(s.dir, f)); !isRegular(blobPath(s.dir, f)) {
			missing = append(missing, f)
		}
	}
	return missing, nil
}

func (s *Store) admit(f File, beside int64) error {
	size := func(n int64) string { return humanize.IBytes(uint64(n)) }
	switch {
	case f.Size > s.limits.Blob:
		return fmt.Errorf("%w: a plugin or asset has %s, and one file may have %s", ErrLimit, size(f.Size), size(s.limits.Blob))
	case beside+f.Size > s.limits.Total:
		return fmt.Errorf("%w: plugins and assets would take %s of disk, and may take %s", ErrLimit, size(beside+f.Size), size(s.limits.Total))
	}
	return nil
}

// Put reads a file's size in bytes, and keeps them only if they have its digest.
func (s *Store) Put(f File, content io.Reader) error {
	if err := f.check(); err != nil {
		return err
	}
	if err := s.reserve(f); err != nil {
		return err
	}
	defer s.release(f)
	return atomicfile.Fill(blobPath(s.dir, f), filepath.Join(s.dir, blobsName), 0o600, func(file *os.File) error {
		hash := sha256.New()
		n, err := io.Copy(io.MultiWriter(file, hash), io.LimitReader(content, f.Size))
		if err == nil && (n != f.Size || hex.EncodeToString(hash.Sum(nil)) != f.Digest) {
			return fmt.Errorf("a plugin or asset does not have its digest %s; it may have changed while it was sent", f.Digest)
		}
		return err
	})
}

// reserve makes room for a file, by removing those that have gone unused for longest.
func (s *Store) reserve(f File) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	blobs, used := s.list(blobsName), s.arriving
	for _, blob := range blobs {
		if blob.Name()[0] != '.' {
			used += occupied(blob.Size())
		} else {
			s.expire(blobsName, blob) // A killed process may have left it.
		}
	}
	full := func() bool { return f.Size <= s.limits.Blob && used+f.Size > s.limits.Total }
	if full() {
		for _, folder := range s.list(foldersName) {
			s.expire(foldersName, folder) // Its links would keep the space taken.
		}
	}
	for _, blob := range blobs {
		if full() && blob.Name()[0] != '.' && s.expire(blobsName, blob) {
			used -= occupied(blob.Size())
		}
	}
	if err := s.admit(f, used); err != nil {
		return err
	}
	s.arriving += f.Size
	return nil
}

func (s *Store) release(f File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arriving -= f.Size
}

// occupied counts a whole block for a small file, so that the total also bounds their number.
func occupied(size int64) int64 { return max(size, 4096) }

// list returns a subfolder's entries, the oldest first.
func (s *Store) list(subfolder string) (infos []fs.FileInfo) {
	entries, _ := os.ReadDir(filepath.Join(s.dir, subfolder)) // If it is gone, so is what it held.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	return infos
}

func (s *Store) expire(subfolder string, entry fs.FileInfo) bool {
	return time.Since(entry.ModTime()) > keepFor && os.RemoveAll(filepath.Join(s.dir, subfolder, entry.Name())) == nil
}
