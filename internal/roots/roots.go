// Package roots keeps the local paths of a process that serves one tenant inside that tenant's folders, and says
// what lies under a folder or a URL.
package roots

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// ErrNotGranted marks a path or URL that a restricted process may not use. It is the same whether or not
// anything is there.
var ErrNotGranted = errors.New("it is not granted to this tenant")

// Restriction confines a process's local paths to some folders.
type Restriction struct {
	// Roots hold the data. A relative path that would start outside them all starts at the first.
	Roots []string
	// Own are further folders, which errors do not name.
	Own []string
	// Home is what "~/" stands for.
	Home string
}

var restriction atomic.Pointer[walls]

// Restrict makes package storage refuse, from now on and in the whole process, every path that leaves the
// folders, be it through a symbolic link. A link that changes between the check and the use gets past it,
// so the process must be confined by the kernel too.
func Restrict(r Restriction) { restriction.Store(newWalls(r)) }

type walls struct {
	Restriction
	inside []string // the folders, without links
	// starts pair each name of a folder with its real one. Both end in a slash.
	starts [][2]string
	// ways maps each step on the way to a folder to the real folder that it leads to. No other step outside
	// the folders is looked at, so no answer depends on what lies there.
	ways map[string]string
}

func newWalls(r Restriction) *walls {
	w := &walls{Restriction: r, ways: map[string]string{}}
	for _, folder := range slices.Concat(r.Roots, r.Own) {
		if real, err := filepath.EvalSymlinks(folder); err == nil {
			w.inside = append(w.inside, real)
			w.starts = append(w.starts, [2]string{folder + "/", real + "/"}, [2]string{real + "/", real + "/"})
			w.noteWay(folder)
			w.noteWay(real)
		}
	}
	return w
}

func (w *walls) noteWay(folder string) {
	at := "/"
	for part := range strings.SplitSeq(folder, "/") {
		step := filepath.Join(at, part)
		at, _ = filepath.EvalSymlinks(step)
		w.ways[step] = at
	}
}

func (w *walls) holds(real string) bool {
	return slices.ContainsFunc(w.inside, func(folder string) bool { return Under(real, folder) })
}

// admits follows an absolute path as the kernel would. One that ends inside, at something missing or in a
// loop, is admitted, and its use then fails as usual.
func (w *walls) admits(path string) bool {
	const mostLinks = 64 // more than the kernel follows
	at := "/"
	for links := 0; path != ""; {
		if links == mostLinks {
			return true
		}
		var part string
		part, path, _ = strings.Cut(path, "/")
		step := filepath.Join(at, part)
		if real, known := w.ways[step]; known {
			at = real
			continue
		}
		// Links can lead deeper than a path may be long, and no link there could be read.
		if !w.holds(step) || len(step) >= unix.PathMax {
			return false
		}
		if target, err := os.Readlink(step); err != nil {
			at = step
		} else if path, links = target+"/"+path, links+1; filepath.IsAbs(target) {
			at = "/"
		}
	}
	return w.holds(at)
}

func (w *walls) refusal(path string) error {
	if len(w.Roots) == 0 {
		return fmt.Errorf("%s: %w, who has no folders on the server", path, ErrNotGranted)
	}
	return fmt.Errorf("%s: %w, whose paths and links must stay in %s", path, ErrNotGranted, strings.Join(w.Roots, ", "))
}

// Resolve checks the absolute form of a path as it was written, and returns the one to use.
func Resolve(dir, written, absolute string) (string, error) {
	w := restriction.Load()
	if w == nil || w.admits(absolute) {
		return absolute, nil
	}
	// The document then comes from another folder or machine, and its data is on this one.
	if len(w.Roots) > 0 && (written == "" || filepath.IsLocal(written)) && !strings.HasPrefix(written, "~/") && !w.admits(dir) {
		if moved := filepath.Join(w.Roots[0], written); w.admits(moved) {
			return moved, nil
		}
	}
	if written == "" {
		return absolute, nil // It only says where other paths start, and those are checked.
	}
	return "", w.refusal(written)
}

// Admit checks an absolute path, if the process is restricted.
func Admit(path string) error {
	if w := restriction.Load(); w != nil && (!filepath.IsAbs(path) || !w.admits(path)) {
		return w.refusal(path)
	}
	return nil
}

// OpenPlain opens a file that lies in the folders of a restricted process and has no link on its way, which
// the kernel can tell in the same call. For small files, Admit would cost more than the read. Any other
// file is left to Admit.
func OpenPlain(path string, flags int) (fd int, ok bool) {
	if w := restriction.Load(); w != nil && !strings.Contains(path, "/..") {
		for _, start := range w.starts {
			if rest, ok := strings.CutPrefix(path, start[0]); ok {
				fd, err := openWithoutLinks(start[1]+rest, flags)
				return fd, err == nil
			}
		}
	}
	return -1, false
}

// Home is what "~/" stands for.
func Home() (string, error) {
	if w := restriction.Load(); w == nil {
		return os.UserHomeDir()
	} else if w.Home != "" {
		return w.Home, nil
	}
	return "", fs.ErrNotExist
}
