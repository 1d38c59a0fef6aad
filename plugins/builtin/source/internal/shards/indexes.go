package shards

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/indexdir"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
)

// indexer gets the indexes of a Set.
type indexer struct {
	*Set
	portable       string        // the folder of portable indexes, or empty
	scans          chan struct{} // bounds the scans, which take CPU and buffers, among the look-ups
	announce, warn sync.Once
}

// loadIndexes first passes over the files that others are indexing, so that ranks share the work.
func (s *Set) loadIndexes(ctx context.Context) (err error) {
	const lookUpsAtOnce, leastScans = 32, 4
	x := &indexer{Set: s, scans: make(chan struct{}, max(leastScans, runtime.GOMAXPROCS(0)))}
	if dir := s.params.String("index_dir"); dir != "" {
		if x.portable, err = storage.Resolve(s.env.Dir, dir); err != nil {
			return &op.ParamError{Name: "index_dir", Err: err}
		} else if storage.IsURL(x.portable) {
			return op.BadParam("index_dir", "must be a local folder, not %s", dir)
		}
	}
	for _, wait := range []bool{false, true} {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(lookUpsAtOnce)
		for i := 0; i < len(s.shards) && ctx.Err() == nil; i++ {
			if s.shards[i].index == nil {
				group.Go(func() error { return x.load(ctx, i, wait) })
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (x *indexer) load(ctx context.Context, i int, wait bool) (err error) {
	sh := &x.shards[i]
	if sh.info, err = x.listing.Stat(ctx, i); err != nil {
		return err
	}
	paths, err := x.paths(ctx, i)
	if err != nil {
		return err
	}
	select {
	case x.scans <- struct{}{}:
		defer func() { <-x.scans }()
	case <-ctx.Done():
		return ctx.Err()
	}
	request := index.Request{
		Paths: paths, Source: x.listing.Location(i), Origin: x.origin(i), Wait: wait, Outdated: x.format.Outdated,
		Build: func(w *index.Writer) error {
			const noticeable = 64 << 20
			if sh.info.Size*int64(len(x.shards)) > noticeable {
				x.announce.Do(func() {
					x.env.Log.Info("indexing, which is needed only once", "path", x.listing.Root(), "files", len(x.shards))
				})
			}
			return x.scan(ctx, i, w)
		},
		Unwritable: func(err error) { x.warn.Do(func() { x.env.Log.Warn("cannot save an index", "error", err) }) },
	}
	stored, err := index.Get(ctx, request)
	if err == nil && stored.Origin.Place != request.Origin.Place {
		sh.portable = paths[0]
		var fits bool
		if fits, err = x.fitsCopy(ctx, i, stored, request); err == nil && !fits {
			request.Paths = paths[1:]
			stored, err = index.Get(ctx, request)
		}
	}
	if err == nil {
		sh.index = stored
	} else if !errors.Is(err, index.ErrBusy) {
		return fmt.Errorf("%s: %w", x.listing.Location(i), err)
	}
	return nil
}

// paths names a portable index after the file's content, and a cached one after its location.
func (x *indexer) paths(ctx context.Context, i int) ([]string, error) {
	const keptLetters = 48
	base := path.Base(x.shards[i].key)
	name := func(id string) string {
		if x.format.Revision > 0 || x.format.Stated != "" {
			id = fmt.Sprint(id, "\x00", x.format.Revision, x.format.Stated)
		}
		return fmt.Sprintf("%.*s.%s.index", keptLetters, base, find.Digest(x.variant(), id))
	}
	location := x.listing.Location(i)
	if query := x.shards[i].info.Touched; x.remote && query != 0 {
		location = fmt.Sprint(location, "?", query)
	}
	cached := indexdir.Path(name(location))
	if x.portable == "" {
		return []string{cached}, nil
	}
	file, err := x.openData(ctx, i)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	probe, err := probeContent(ctx, file)
	if err != nil {
		return nil, err
	}
	portable, err := storage.Resolve("", filepath.Join(x.portable, name(probe)))
	return []string{portable, cached}, err
}

func (s *Set) variant() string {
	text, _ := json.Marshal([]any{s.format.Name, s.format.Options, s.format.Encoding}) // Options are plain values.
	return string(text)
}

func (s *Set) origin(i int) index.Origin {
	info := s.shards[i].info
	return index.Origin{
		Place:   xxhash.Sum64String(s.listing.Location(i)),
		Version: xxhash.Sum64String(fmt.Sprint(info.Size, info.Stamp, info.Touched)),
	}
}
