package objectstore

import (
	"context"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/cedar-engine/cedar-engine/core/storage"
)

// Walk lists each level's folders side by side, and leaves out those that v does not want.
func (s *Store) Walk(ctx context.Context, root string, v storage.Visitor) error {
	const listingsAtOnce = 16
	if IsHub(root) {
		h, err := s.hub()
		if err != nil {
			return err
		}
		return h.Walk(ctx, root, v)
	}
	b, err := s.backend(root)
	if err != nil {
		return err
	}
	w := &walk{store: s, backend: b, root: root + "/", visitor: v, next: []string{""}}
	for len(w.next) > 0 {
		level := w.next
		w.next = nil
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(listingsAtOnce)
		for _, folder := range level {
			group.Go(func() error { return w.list(ctx, folder) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

type walk struct {
	store   *Store
	backend backend
	root    string

	mu      sync.Mutex
	visitor storage.Visitor
	next    []string // folders relative to the root, each ending in a slash
}

// list retries each page by itself, so that a long listing survives a poor connection.
func (w *walk) list(ctx context.Context, folder string) error {
	for token := ""; ; {
		var p page
		err := w.store.retrier.do(ctx, w.root+folder, func(ctx context.Context, _ func()) (err error) {
			p, err = w.backend.list(ctx, w.root+folder, token)
			return err
		})
		if err != nil {
			return err
		}
		w.visit(folder, p.entries)
		if token = p.next; token == "" {
			return nil
		}
	}
}

func (w *walk) visit(folder string, entries []entry) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, e := range entries {
		switch {
		case e.name == "": // the empty object by which consoles mark a folder
		case !e.info.IsFolder:
			w.store.remember(w.root+folder+e.name, e.info)
			w.visitor.File(strings.TrimSuffix(folder, "/"), e.name)
		case w.visitor.Enter(folder + e.name):
			w.next = append(w.next, folder+e.name+"/")
		}
	}
}
