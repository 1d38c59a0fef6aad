// Package storage finds and reads files, on local disks or in an object store.
//
// Expand turns the paths that a user wrote into a Listing, and a Listing opens its files. Object
// stores plug in as a Store, so that this package links none of their clients.
package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/cedar-engine/cedar-engine/internal/roots"
)

// Store is a place that holds files. Names are absolute paths or URLs, with slashes. It is safe for
// concurrent use.
type Store interface {
	// Stat describes a file or a folder. If there is neither, the error is fs.ErrNotExist.
	Stat(ctx context.Context, name string) (Info, error)
	// Walk shows v what lies below a folder, in any order.
	Walk(ctx context.Context, folder string, v Visitor) error
	Open(ctx context.Context, name string) (File, error)
}

// Visitor receives a walk. Its folders are relative to the walk's start, which is "".
type Visitor interface {
	// Enter says whether a folder's contents are wanted. It may be asked more than once.
	Enter(folder string) bool
	File(folder, name string)
}

// File is an open file. It is safe for concurrent use.
type File interface {
	Info() Info
	// ReadAt fills all of p, or fails.
	ReadAt(ctx context.Context, p []byte, offset int64) error
	io.Closer
}

// Unread is the op.Unread of a file in a Store.
type Unread interface {
	Name() string
	Open(ctx context.Context) (File, error)
}

// Info describes a file or a folder.
type Info struct {
	Size int64
	// Stamp changes whenever the content does: a modification time, or a hash of an entity tag.
	Stamp uint64
	// Touched changes with the content too, even if a tool then restores the modification time, but
	// also with the file's permissions. On a web server it tells apart the queries of one URL, and in S3 it is 0.
	Touched  uint64
	IsFolder bool
}

// Local is the machine's file system.
func Local() Store { return local{} }

// CacheDir is the folder for per-user state that can be rebuilt, such as indexes and compiled
// modules. It may not exist or be writable, which must cost the caller nothing but time.
func CacheDir() string {
	if dir := os.Getenv("CEDAR_CACHE_DIR"); dir != "" {
		return dir
	}
	if dir, err := os.UserCacheDir(); err == nil {
		return filepath.Join(dir, "cedar-engine")
	}
	// Not a shared temporary folder: another user could plant compiled code there.
	return filepath.Join(os.DevNull, "cedar-engine")
}

// IsURL reports whether path has a scheme, as s3://bucket/key does.
func IsURL(path string) bool {
	scheme, _, ok := strings.Cut(path, "://")
	return ok && scheme != "" && strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz0123456789") == ""
}

// Resolve makes a path absolute. A relative one starts at dir, "~/" at the user's home folder, and
// a URL other than file:// stays as it is. For a server's tenant it checks the path too.
func Resolve(dir, path string) (string, error) {
	path = strings.TrimPrefix(path, "file://")
	if IsURL(path) {
		return path, nil
	}
	written := path
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := roots.Home()
		if err != nil {
			return "", fmt.Errorf("resolving %s: %w", path, err)
		}
		dir, path = home, rest
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return roots.Resolve(dir, written, path)
}

func join(folder, name string) string {
	if folder == "" || name == "" || strings.HasSuffix(folder, "/") {
		return folder + name
	}
	return folder + "/" + name
}

// IsClutter reports whether a file or folder of this name is left by an operating system or an
// editor, and so is never data.
func IsClutter(name string) bool {
	return strings.HasPrefix(name, ".") || name == "__MACOSX" ||
		strings.EqualFold(name, "Thumbs.db") || strings.EqualFold(name, "desktop.ini")
}

// ErrChanged is the error for a file that is no longer as it was when it was first seen.
var ErrChanged = errors.New("it changed during the run; keep the data still while it is read, and start again")
