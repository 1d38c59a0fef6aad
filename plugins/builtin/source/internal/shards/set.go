package shards

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sort"
	"strconv"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/lru"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
)

// Set is a source's files, and their indexes unless it is streamed. It has all the methods of a Dataset but Read.
type Set struct {
	format  Format
	params  op.Params
	env     op.Env
	listing *storage.Listing
	remote  bool
	shards  []shard
	blocks  []block
	handles *lru.Cache[int, *handle]
	info    op.DatasetInfo
	// identity is the Fingerprint of the samples, whatever their order.
	identity string
	charged  int64
	touches  touches
}

type shard struct {
	key  string
	info storage.Info
	// index has only its Meta if the file is streamed, and is nil unless the file was surveyed.
	index *index.Stored
	first int64 // the Dataset's index of row 0
	// portable is the path of an index that may have been made from another copy of the file.
	portable string
	opened   sync.Once // sets the info of a streamed file
}

// block is rows of one file that are loaded together.
type block struct {
	file, number int32 // number counts the file's blocks
	first        int64 // in the Dataset
}

// Block names the rows of one segment.
type Block struct {
	File, Number int
	// First is the file's row at which the block starts.
	First, Rows int64
}

// Open lists the files that the parameters name, indexes or surveys them, and has finish make the Dataset.
func Open(ctx context.Context, format Format, p op.Params, env op.Env, finish func(*Set) (op.Dataset, error)) (op.Dataset, error) {
	listing, err := format.List(ctx, p, env)
	if err != nil {
		return nil, err
	}
	if env.Log == nil {
		env.Log = slog.New(slog.DiscardHandler)
	}
	s := &Set{format: format, params: p, env: env, listing: listing, remote: storage.IsURL(listing.Root())}
	s.shards = make([]shard, listing.Len())
	for i := range s.shards {
		s.shards[i].key = listing.Key(i)
	}
	if p.Bool("stream") {
		err = s.survey(ctx)
	} else if err = s.loadIndexes(ctx); err == nil {
		s.number()
	}
	if err != nil {
		return nil, err
	}
	if format.Review != nil {
		if err := format.Review(s); err != nil {
			return nil, err
		}
	}
	if s.info.Len == 0 {
		return nil, NoSamples(listing)
	}
	s.handles = lru.New(lru.Limits{Entries: maxOpenFiles()}, nil, s.openHandle)
	s.Charge(s.charged)
	d, err := finish(s)
	if err != nil {
		_ = s.Close() // It returns no error.
	}
	for i := range s.shards {
		if x := s.shards[i].index; x != nil {
			x.Meta = nil
		}
	}
	return d, err
}

// Charge makes a Set an op.Budget, whether or not its source has one.
func (s *Set) Charge(bytes int64) {
	if s.env.Memory != nil {
		s.env.Memory.Charge(bytes)
	}
}

// Streamed reports whether the files are read with no index.
func (s *Set) Streamed() bool { return s.info.Shards > 0 }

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
	s.identity = find.Digest(identity...)
}

// Describe completes the Info.
func (s *Set) Describe(schema record.Schema) {
	s.info.Schema = schema
	if !s.Streamed() {
		s.arrange()
	}
}

// EachMeta shows f what Scan returned for each file that it has seen, in order. It works until Open returns.
func EachMeta[M any](s *Set, f func(file int, meta M) error) error {
	for i := range s.shards {
		if s.shards[i].index == nil {
			continue
		}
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

// BlockAt returns the block that holds a sample.
func (s *Set) BlockAt(i int64) Block {
	n := s.blockAt(i)
	b := s.blocks[n]
	return Block{File: int(b.file), Number: int(b.number), First: b.first - s.shards[b.file].first, Rows: s.blockEnd(n) - b.first}
}

// Locate finds the file and the row of a sample.
func (s *Set) Locate(i int64) (file int, row int64) {
	file = int(s.blocks[s.blockAt(i)].file)
	return file, i - s.shards[file].first
}

// Key names a row.
func (s *Set) Key(file int, row int64) string {
	var buf [96]byte
	return string(strconv.AppendInt(append(append(buf[:0], s.shards[file].key...), ':'), row, 10))
}

// Version includes the identity of all files, since a field's type may depend on the others.
func (s *Set) Version(_ context.Context, i int64) (string, error) {
	if s.Streamed() {
		return "", errors.ErrUnsupported
	}
	file, row := s.Locate(i)
	origin := s.origin(file)
	return fmt.Sprintf("%x %x %s%s %d", origin.Place, origin.Version, s.identity, s.format.Stated, row), nil
}

// Use lends f a data file and its index file, and fails if the data has changed by the time that f returns.
func (s *Set) Use(ctx context.Context, file int, f func(data storage.File, index io.ReaderAt) error) error {
	return s.use(ctx, file, func(h *handle) error { return f(h.data, h.index) })
}

// Close closes the files.
func (s *Set) Close() error {
	s.handles.Close()
	s.Charge(-s.charged)
	s.charged = 0
	return nil
}
