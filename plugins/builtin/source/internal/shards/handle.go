package shards

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
)

// handle is a data file and its index, both open.
type handle struct {
	shard   *shard
	data    storage.File
	index   index.File
	checked atomic.Int64 // when its name last led to the same file, in Unix seconds
}

func (h *handle) Size() int64 { return 1 }

func (h *handle) Release() { _, _ = h.data.Close(), h.index.Close() }

// maxOpenFiles leaves most of the process's descriptors to others.
func maxOpenFiles() int {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 16
	}
	return int(min(limit.Cur/16, 2048))
}

func (s *Set) openData(ctx context.Context, i int) (storage.File, error) {
	file, err := s.listing.Open(ctx, i)
	if err != nil {
		return nil, err
	}
	if err := s.unchanged(i, file.Info()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (s *Set) openHandle(ctx context.Context, i int) (*handle, error) {
	data, err := s.openData(ctx, i)
	if err != nil {
		return nil, find.Fault(err)
	}
	indexFile, err := s.shards[i].index.Open()
	if err != nil {
		return nil, find.Fault(errors.Join(err, data.Close()))
	}
	return &handle{shard: &s.shards[i], data: data, index: indexFile}, nil
}

// use lends f a handle, and then confirms what it has read.
func (s *Set) use(ctx context.Context, i int, f func(*handle) error) error {
	return s.handles.Use(ctx, i, func(h *handle) error {
		err := f(h)
		return cmp.Or(s.confirm(ctx, i, h), err)
	})
}
