package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/internal/roots"
)

// Walk follows symbolic links. Below each of the start's subfolders it enters a real folder once, and
// never the start or a folder above it, so loops end while two classes may still share a folder.
func (local) Walk(ctx context.Context, folder string, v Visitor) error {
	if err := roots.Admit(folder); err != nil {
		return err
	}
	above, err := ancestors(folder)
	if err != nil {
		return err
	}
	w := walk{root: folder, visitor: v}
	plain, linked, err := w.read(ctx, "")
	if err != nil {
		return err
	}
	for _, top := range slices.Concat(plain, linked) {
		if err := w.tree(ctx, top, maps.Clone(above)); err != nil {
			return err
		}
	}
	return nil
}

type walk struct {
	root    string
	visitor Visitor
}

type folderID struct{ device, inode uint64 }

func identify(folder string) (folderID, error) {
	var st unix.Stat_t
	if err := uninterrupted(func() error { return unix.Stat(folder, &st) }); err != nil {
		return folderID{}, pathError("stat", folder, err)
	}
	return folderID{uint64(st.Dev), st.Ino}, nil //nolint:unconvert // Dev is narrower on macOS.
}

func ancestors(folder string) (map[folderID]bool, error) {
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return nil, err
	}
	seen := map[folderID]bool{}
	for ; ; folder = filepath.Dir(folder) {
		id, err := identify(folder)
		if err != nil {
			return nil, err
		}
		seen[id] = true
		if folder == "/" {
			return seen, nil
		}
	}
}

// tree takes links last and in sorted order, so that a folder with several names gets the same one
// on every machine, and its own if it can.
func (w walk) tree(ctx context.Context, top string, seen map[folderID]bool) error {
	plain, linked := []string{top}, []string(nil)
	for len(plain)+len(linked) > 0 {
		var folder string
		if len(plain) > 0 {
			folder, plain = plain[0], plain[1:]
		} else {
			folder, linked = linked[0], linked[1:]
		}
		id, err := identify(join(w.root, folder))
		if err != nil {
			return err
		}
		if seen[id] || !w.visitor.Enter(folder) {
			continue
		}
		seen[id] = true
		morePlain, moreLinked, err := w.read(ctx, folder)
		if err != nil {
			return err
		}
		plain, linked = append(plain, morePlain...), append(linked, moreLinked...)
	}
	return nil
}

// read visits a folder's files and returns its subfolders. Only a link costs a stat.
func (w walk) read(ctx context.Context, folder string) (plain, linked []string, err error) {
	const entriesAtOnce = 1024
	dir, err := os.Open(join(w.root, folder))
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	for ctx.Err() == nil {
		entries, err := dir.ReadDir(entriesAtOnce)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, nil, err
		}
		for _, entry := range entries {
			name, isLink := entry.Name(), entry.Type()&fs.ModeSymlink != 0
			var refusal error
			if isLink {
				refusal = roots.Admit(join(dir.Name(), name))
			}
			switch {
			case refusal != nil && w.visitor.Enter(join(folder, name)):
				// It may stand for a folder of data, whose samples must not go missing in silence.
				return nil, nil, refusal
			case refusal != nil:
			case entry.IsDir():
				plain = append(plain, join(folder, name))
			case isLink && isFolder(join(dir.Name(), name)):
				linked = append(linked, join(folder, name))
			case isLink || entry.Type().IsRegular():
				w.visitor.File(folder, name)
			}
		}
	}
	slices.Sort(plain)
	slices.Sort(linked)
	return plain, linked, ctx.Err()
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}
