package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"time"

	"golang.org/x/sync/errgroup"
)

// Download brings files of the Hub into its standard cache, and needs no listing for that. If name is a file, it returns
// that file's local path. Otherwise it returns the path of each wanted file of the folder, by name, which may be none.
func (s *Store) Download(ctx context.Context, name string, wanted []string) (file string, files map[string]string, err error) {
	// A model's files are small and seldom change, so an outage is not worth a long wait if the cache has them.
	const patience = 15 * time.Second
	h, err := s.hub()
	if err != nil {
		return "", nil, err
	}
	written, err := parseHubName(name)
	if err != nil {
		return "", nil, fmt.Errorf("%s: %w", name, err)
	}
	likely := []string{written.path}
	for _, name := range wanted {
		likely = append(likely, path.Join(written.path, name))
	}
	commit, isLatest, err := h.resolve(ctx, written, likely, patience)
	if err != nil {
		return "", nil, err
	}
	n := written
	n.revision = commit
	if file, err = h.downloadIfFile(ctx, n); errors.Is(err, fs.ErrNotExist) {
		files, err = h.downloadAll(ctx, n, wanted)
	}
	if err == nil && isLatest {
		h.cache.noteCommit(n, written.revision)
	}
	return file, files, err
}

func (h *hub) downloadIfFile(ctx context.Context, n hubName) (string, error) {
	if _, info := h.cache.find(n, "snapshots", n.revision, n.path); info != nil && info.IsDir() {
		return "", fs.ErrNotExist
	}
	return h.download(ctx, n)
}

func (h *hub) downloadAll(ctx context.Context, folder hubName, wanted []string) (map[string]string, error) {
	paths, absent := make([]string, len(wanted)), make([]bool, len(wanted))
	group, ctx := errgroup.WithContext(ctx)
	for i, name := range wanted {
		group.Go(func() (err error) {
			paths[i], err = h.download(ctx, folder.withPath(path.Join(folder.path, name)))
			if errors.Is(err, fs.ErrNotExist) {
				absent[i] = errors.Is(err, errNoEntry)
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	files := map[string]string{}
	for i, name := range wanted {
		if paths[i] != "" {
			files[name] = paths[i]
		} else if absent[i] {
			h.cache.noteAbsent(folder.withPath(path.Join(folder.path, name)))
		}
	}
	if len(files) == 0 && h.isOffline(folder) {
		return nil, h.notCached(folder.withPath(path.Join(folder.path, wanted[0])))
	}
	return files, nil
}

func (h *hub) download(ctx context.Context, n hubName) (string, error) {
	if _, ok := h.cache.describe(n); ok {
		return h.cache.snapshot(n), nil
	} else if h.cache.isAbsent(n) {
		return "", fs.ErrNotExist
	}
	found, err := h.describe(ctx, n)
	if err != nil {
		return "", err
	}
	return h.cache.store(n, found, func(to io.Writer) error {
		if h.isOffline(n) {
			return h.notCached(n)
		}
		return h.remoteFile(n, found).copyTo(ctx, to)
	})
}
