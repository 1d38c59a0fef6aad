package find

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/objectstore"
	"github.com/cedar-engine/cedar-engine/internal/roots"
)

// Scope reads the files that data names, as a manifest's rows do. Anyone may have written those names, so they
// reach only into some folders. It is safe for concurrent use.
type Scope struct {
	objects *objectstore.Store
	root    string
	local   []string // each folder as given, and without links
	remote  []string
	advice  string
}

// NewScope takes absolute paths or URLs. Relative names start at root, and may lead into the other folders too.
// A bare "https://" or "s3://" stands for every such URL. The advice ends the error for any other name.
func NewScope(objects *objectstore.Store, root string, others []string, advice string) *Scope {
	s := &Scope{objects: objects, root: root, advice: advice}
	for _, folder := range append([]string{root}, others...) {
		if storage.IsURL(folder) {
			s.remote = append(s.remote, folder)
			continue
		}
		s.local = append(s.local, folder)
		if real, err := filepath.EvalSymlinks(folder); err == nil && real != folder {
			s.local = append(s.local, real)
		}
	}
	return s
}

// Read reads a file into the chunk's memory. Its errors are as those of Find.
func (s *Scope) Read(ctx context.Context, c *op.Chunk, written string) ([]byte, error) {
	store, name, err := s.Find(ctx, written)
	if err != nil {
		return nil, err
	}
	return ReadWhole(ctx, c, store, name)
}

// Find locates a file. One that is missing, which is fs.ErrNotExist, or out of reach is a fault of the sample.
// Faults of storage are marked as by Fault.
func (s *Scope) Find(ctx context.Context, written string) (store storage.Store, name string, err error) {
	for _, spelling := range Spellings(written) {
		if name, err = s.absolute(spelling); err != nil {
			return nil, "", err
		}
		if err := s.Check(name); err != nil {
			return nil, "", err
		}
		store = storage.Local()
		if storage.IsURL(name) {
			store, name = s.objects.For(name)
		}
		switch info, err := store.Stat(ctx, name); {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, storage.ErrBrokenLink) || strings.ContainsRune(name, 0):
		case err == nil && info.IsFolder:
			return nil, "", fmt.Errorf("%q is a folder, not a file", name)
		default:
			return store, name, Fault(err)
		}
	}
	return nil, "", missing(name)
}

type missing string

func (m missing) Error() string { return fmt.Sprintf("there is no file %q", string(m)) }
func (m missing) Unwrap() error { return fs.ErrNotExist }

func (s *Scope) absolute(name string) (string, error) {
	if !storage.IsURL(s.root) || storage.IsURL(name) || path.IsAbs(name) {
		return storage.Resolve(s.root, name)
	}
	if objectstore.HasFolders(s.root) {
		scheme, folder, _ := strings.Cut(s.root, "://")
		return scheme + "://" + path.Join(folder, name), nil
	}
	root, err := url.Parse(s.root)
	if err != nil {
		return "", op.Fatal(fmt.Errorf("%s is not a valid URL", objectstore.Redact(s.root)))
	}
	u := root.JoinPath((&url.URL{Path: name}).EscapedPath())
	if !filepath.IsLocal(name) {
		// The root's password and signature are only for what lies below it.
		u.User, u.RawQuery = nil, ""
	}
	return u.String(), nil
}

// Check refuses an absolute path or a URL that is out of reach. The file need not exist.
func (s *Scope) Check(name string) error {
	if storage.IsURL(name) {
		if slices.ContainsFunc(s.remote, func(folder string) bool { return urlUnder(name, folder) }) {
			return nil
		}
		return s.refuse(fmt.Sprintf("%q is", objectstore.Redact(name)))
	}
	folder, inside := s.folderOf(name)
	if inside && !hasLink(folder, name) {
		return nil
	}
	real, err := filepath.EvalSymlinks(name)
	_, leadsInside := s.folderOf(real)
	switch {
	case err == nil && leadsInside:
		return nil
	case !inside:
		return s.refuse(fmt.Sprintf("%q is", name))
	case errors.Is(err, fs.ErrNotExist) || err == nil && storedByDigest.MatchString(real):
		return nil
	case err != nil:
		return fmt.Errorf("%q: %w", name, err)
	}
	return s.refuse(fmt.Sprintf("%q leads through a symbolic link to %q, which is", name, real))
}

// storedByDigest matches the files of Hugging Face's cache, DVC and git-annex, whose data sets consist of links to
// them. Such a file is named by its content, so whoever made the link had that content already.
var storedByDigest = regexp.MustCompile(`/blobs/([0-9a-f]{2}/)?[0-9a-f]{40,64}$|/[0-9a-f]{2}/[0-9a-f]{30}$|/annex/objects/.*--[0-9a-f]{32}`)

// folderOf finds the deepest of the folders that holds a path.
func (s *Scope) folderOf(name string) (deepest string, found bool) {
	for _, folder := range s.local {
		if len(folder) > len(deepest) && roots.Under(name, folder) {
			deepest = folder
		}
	}
	return deepest, deepest != ""
}

// hasLink looks only below the folder, since this runs for every sample.
func hasLink(folder, name string) bool {
	for ; len(name) > len(folder); name = filepath.Dir(name) {
		if _, err := os.Readlink(name); err == nil {
			return true
		}
	}
	return false
}

func urlUnder(name, folder string) bool {
	switch {
	case strings.HasSuffix(folder, "://"):
		return strings.HasPrefix(name, folder)
	case objectstore.HasFolders(name):
		return roots.IsPlain(name) && roots.Under(name, folder)
	}
	u, err := url.Parse(name)
	prefix, prefixErr := url.Parse(folder)
	return err == nil && prefixErr == nil && roots.URLUnder(u, prefix)
}

func (s *Scope) refuse(subject string) error {
	var folders []string
	for _, folder := range slices.Concat(s.local, s.remote) {
		if folder = objectstore.Redact(folder); !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return fmt.Errorf("%s outside the folders that the data may name (%s); %s", subject, strings.Join(folders, ", "), s.advice)
}
