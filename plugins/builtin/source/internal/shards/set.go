package shards

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"sort"
	"strconv"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/lru"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/spill"
)

// Set is a source's files and their indexes. It has all the methods of a Dataset but Read.
type Set struct {
	format  Format
	params  op.Params
	env     op.Env
	listing *storage.Listing
	remote  bool
	shards  []shard
	blocks  []block
	store   *spill.Store
	handles *lru.Cache[int, *handle]
	info    op.DatasetInfo
	charged int64
	touches touches
}

type shard struct {
	key   string
	info  storage.Info
	index *index.Stored
	first int64 // the Dataset's index of row 0
}

// block is rows of one file that are loaded together.
type block struct {
	file, number int32 // number counts the file's blocks
	first        int64 // in the Dataset
}

// Open lists and indexes the files that the parameters name, and has finish make the Dataset.
func Open(ctx context.Context, format Format, p op.Params, env op.Env, finish func(*Set) (op.Dataset, error)) (op.Dataset, error) {
	listing, err := format.List(ctx, p, env)
	if err != nil {
		return nil, err
	}
	if env.Log == nil {
		env.Log = slog.New(slog.DiscardHandler)
	}
	s := &Set{format: format, params: p, env: env, listing: listing, remote: storage.IsURL(listing.Root())}
	s.store = spill.New(env.Memory, env.Log, storage.CacheDir())
	s.shards = make([]shard, listing.Len())
	if err := s.loadIndexes(ctx); err != nil {
		return nil, err
	}
	if format.Review != nil {
		if err := format.Review(s); err != nil {
			return nil, err
		}
	}
	if s.number(); s.info.Len == 0 {
		return nil, NoSamples(listing)
	}
	s.handles = lru.New(lru.Limits{Entries: maxOpenFiles()}, nil, s.openHandle)
	s.Budget().Charge(s.charged)
	d, err := finish(s)
	if err != nil {
		_ = s.Close() // It returns no error.
	}
	for i := range s.shards {
		s.shards[i].index.Meta = nil
	}
	return d, err
}

// Budget is never nil.
func (s *Set) Budget() op.Rationed { return s.store.Budget() }

// Remote reports whether the files are on a server.
func (s *Set) Remote() bool { return s.remote }

// number gives every record and block its place in the Dataset.
func (s *Set) number() {
	identity := []string{s.variant()}
	for i := range s.shards {
		sh := &s.shards[i]
		sh.first = s.info.Len
		for n, b := range sh.index.Blocks {
			s.blocks = append(s.blocks, block{int32(i), int32(n), sh.first + b.First})
		}
		s.info.Len += sh.index.Count
		s.charged += sh.index.Memory()
		identity = append(identity, sh.key, strconv.FormatUint(sh.index.Content, 16))
	}
	s.info.Fingerprint = find.Digest(identity...)
}

// describe completes the Info. Costly says that reading one record costs as much as its block.
func (s *Set) describe(schema record.Schema, costly bool) {
	s.info.Schema = schema
	size := s.info.Len * entryBytes
	for _, sh := range s.shards {
		for _, b := range sh.index.Blocks {
			size += b.End - b.Start
		}
	}
	if by := s.params.String("shuffle_by"); by == "block" || by == "auto" && costly && size > cachedBytes {
		for _, b := range s.blocks {
			s.info.Blocks = append(s.info.Blocks, b.first)
		}
		s.info.Fingerprint = find.Digest(s.info.Fingerprint, "blocks")
	}
}

// EachMeta shows f what Scan returned for each file, in order. It works until Open returns.
func EachMeta[M any](s *Set, f func(file int, meta M) error) error {
	for i := range s.shards {
		var meta M
		err := json.Unmarshal(s.shards[i].index.Meta, &meta)
		if err == nil {
			err = f(i, meta)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.listing.Location(i), err)
		}
	}
	return nil
}

// Log is never nil.
func (s *Set) Log() *slog.Logger { return s.env.Log }

// Listing is the files.
func (s *Set) Listing() *storage.Listing { return s.listing }

// Info describes the Dataset.
func (s *Set) Info() op.DatasetInfo { return s.info }

func (s *Set) blockAt(i int64) int {
	return sort.Search(len(s.blocks), func(b int) bool { return s.blocks[b].first > i }) - 1
}

func (s *Set) blockEnd(b int) int64 {
	if b+1 < len(s.blocks) {
		return s.blocks[b+1].first
	}
	return s.info.Len
}

// Locate finds the file and the row of a sample.
func (s *Set) Locate(i int64) (file int, row int64) {
	file = int(s.blocks[s.blockAt(i)].file)
	return file, i - s.shards[file].first
}

func (s *Set) key(file int, row int64) string {
	var buf [96]byte
	return string(strconv.AppendInt(append(append(buf[:0], s.shards[file].key...), ':'), row, 10))
}

// Version includes the Fingerprint, since a field's type may depend on the other files.
func (s *Set) Version(_ context.Context, i int64) (string, error) {
	file, row := s.Locate(i)
	origin := s.origin(file)
	return fmt.Sprintf("%x %x %s%s %d", origin.Place, origin.Version, s.info.Fingerprint, s.format.Stated, row), nil
}

// Use lends f a data file and its index file, and fails if the data has changed by the time that f returns.
func (s *Set) Use(ctx context.Context, file int, f func(data storage.File, index io.ReaderAt) error) error {
	return s.use(ctx, file, func(h *handle) error { return f(h.data, h.index) })
}

// Close closes the files.
func (s *Set) Close() error {
	s.handles.Close()
	s.Budget().Charge(-s.charged)
	s.charged = 0
	return nil
}
