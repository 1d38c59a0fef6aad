package objectstore

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/atomicfile"
	"github.com/cedar-engine/cedar-engine/internal/filelock"
)

// hubCache is the cache of huggingface_hub. For each repository it has:
//
//	blobs/DIGEST           a file's content
//	snapshots/COMMIT/PATH  a relative link to that
//	.no_exist/COMMIT/PATH  an empty file, for one that the commit lacks
//	refs/REVISION          the commit that a branch or a tag last had
//	trees/COMMIT.json      a listing
type hubCache struct {
	// folders has the standard one, and one of our own for where that cannot be written.
	folders []string
}

func newHubCache() hubCache {
	return hubCache{[]string{hubCacheFolder(), filepath.Join(storage.CacheDir(), "hub")}}
}

func repositoryFolder(n hubName) string { return strings.ReplaceAll(n.repository, "/", "--") }

func cachePath(folder string, n hubName, parts ...string) string {
	return filepath.Join(append([]string{folder, repositoryFolder(n)}, parts...)...)
}

// find returns a path in the first folder that has it. If none does, info is nil.
func (c hubCache) find(n hubName, parts ...string) (path string, info fs.FileInfo) {
	for _, folder := range c.folders {
		path = cachePath(folder, n, parts...)
		if info, err := os.Stat(path); err == nil {
			return path, info
		}
	}
	return "", nil
}

// commit is the one that the cache has of a branch, or "". Our own folder is the later to have been written, if at all.
func (c hubCache) commit(n hubName) (commit string) {
	var latest fs.FileInfo
	for _, folder := range c.folders {
		path := cachePath(folder, n, "refs", n.revision)
		text, _ := os.ReadFile(path) // Then it is no commit.
		info, err := os.Stat(path)
		if found := strings.TrimSpace(string(text)); err == nil && commitForm.MatchString(found) && (latest == nil || info.ModTime().After(latest.ModTime())) {
			commit, latest = found, info
		}
	}
	return commit
}

func (c hubCache) treeFile(n hubName) string {
	return cachePath(c.folders[0], n, "trees", n.revision+".json")
}

// snapshot is the path of a commit's file or folder, or "".
func (c hubCache) snapshot(n hubName) string {
	path, _ := c.find(n, "snapshots", n.revision, n.path)
	return path
}

func (c hubCache) describe(n hubName) (hubFile, bool) {
	path, info := c.find(n, "snapshots", n.revision, n.path)
	if info == nil || !info.Mode().IsRegular() {
		return hubFile{}, false
	}
	blob, _ := os.Readlink(path) // Where there are no links, it is a copy.
	return hubFile{info.Size(), digestOr(filepath.Base(blob), n)}, true
}

// content is the path of a file's content, which may have come with another commit, or "".
func (c hubCache) content(n hubName, f hubFile) string {
	for _, parts := range [][]string{{"snapshots", n.revision, n.path}, {"blobs", f.digest}} {
		if path, info := c.find(n, parts...); info != nil && info.Mode().IsRegular() && info.Size() == f.size {
			return path
		}
	}
	return ""
}

func (c hubCache) isAbsent(n hubName) bool {
	_, info := c.find(n, ".no_exist", n.revision, n.path)
	return info != nil && !info.IsDir()
}

// noteAbsent and noteCommit write only beside a snapshot, without which huggingface_hub takes a repository's folder for damaged.
func (c hubCache) noteAbsent(n hubName) { c.note(n, "", ".no_exist", n.revision, n.path) }

func (c hubCache) noteCommit(n hubName, branch string) { c.note(n, n.revision, "refs", branch) }

func (c hubCache) note(n hubName, text string, parts ...string) {
	for _, folder := range c.folders {
		if _, err := os.Stat(cachePath(folder, n, "snapshots", n.revision)); err != nil {
			continue
		}
		path := cachePath(folder, n, parts...)
		if old, err := os.ReadFile(path); err == nil && string(old) == text {
			return
		}
		// The partial file stays out of refs, all of whose files count as branches.
		_ = atomicfile.Fill(path, cachePath(folder, n, "blobs"), 0o666, func(file *os.File) error {
			_, err := file.WriteString(text)
			return err
		}) // That costs only a request.
	}
}

// store puts a file into a commit's snapshot, and returns its path there. Download writes the content, and is
// called in one process only.
func (c hubCache) store(n hubName, f hubFile, download func(io.Writer) error) (string, error) {
	var failures []error
	for _, folder := range c.folders {
		var downloadErr error
		path, err := storeIn(folder, n, f, func(file *os.File) error {
			downloadErr = download(file)
			return downloadErr
		})
		if _, ofDisk := errors.AsType[*fs.PathError](downloadErr); err == nil || downloadErr != nil && !ofDisk {
			return path, err
		}
		failures = append(failures, err)
	}
	return "", fmt.Errorf("%s cannot be saved; set HF_HUB_CACHE to a folder that can be written: %v", n, failures[0])
}

func storeIn(folder string, n hubName, f hubFile, fill func(*os.File) error) (string, error) {
	// huggingface_hub takes the same lock. Without it, the rename still leaves only whole files.
	if lock, err := filelock.Lock(filepath.Join(folder, ".locks", repositoryFolder(n), f.digest+".lock"), 0o664); err == nil {
		defer lock.Close()
	}
	blob, link := cachePath(folder, n, "blobs", f.digest), cachePath(folder, n, "snapshots", n.revision, n.path)
	if _, err := os.Stat(link); err == nil {
		return link, nil
	}
	if info, err := os.Stat(blob); err != nil || info.Size() != f.size {
		if err := atomicfile.Fill(blob, filepath.Dir(blob), 0o666, fill); err != nil {
			return "", err
		}
	}
	target, err := filepath.Rel(filepath.Dir(link), blob)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(link); err != nil {
		_ = os.Remove(link) // It may lead to a blob that is gone.
	}
	return link, atomicfile.LinkOrCopy(target, link)
}

var digestForm = regexp.MustCompile(`^\w[\w.-]{0,127}$`)

// digestOr returns a server's name for a content if it can name a file. Otherwise the commit and the path identify it.
func digestOr(digest string, n hubName) string {
	if digestForm.MatchString(digest) {
		return digest
	}
	return hashOf(n.String())
}

func hashOf(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("%x", sum[:16])
}
