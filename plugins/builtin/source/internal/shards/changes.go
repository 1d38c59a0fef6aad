package shards

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// touches remembers, by file, the last Touched at which its content was found to be the same.
type touches struct {
	sync.Mutex
	harmless map[int]uint64
}

func (s *Set) changed(i int) error {
	return fmt.Errorf("%s: %w", s.listing.Location(i), storage.ErrChanged)
}

func (s *Set) unchanged(i int, now storage.Info) error {
	if then := s.shards[i].info; now.Size != then.Size || now.Stamp != then.Stamp {
		return s.changed(i)
	}
	return nil
}

// stillSame looks at an open file again. An object store needs no such look, since each reply names its version.
func (s *Set) stillSame(i int, file storage.File) (now storage.Info, err error) {
	now = s.shards[i].info
	if local, ok := file.(interface{ Stat() (storage.Info, error) }); ok {
		if now, err = local.Stat(); err != nil {
			return now, err
		}
	}
	return now, s.unchanged(i, now)
}

func (s *Set) confirmFile(ctx context.Context, i int) error {
	return s.handles.Use(ctx, i, func(h *handle) error { return s.confirm(ctx, i, h) })
}

// confirm fails unless all that has been read from a file so far is what was indexed. A write sets the
// file's times before its bytes, so a look after a read misses nothing.
func (s *Set) confirm(ctx context.Context, i int, h *handle) error {
	now, err := s.stillSame(i, h.data)
	if err == nil && now.Touched != h.shard.info.Touched {
		err = s.compareContent(ctx, i, now.Touched)
	}
	// A file that is replaced under its name leaves the open one whole, so this is in no hurry.
	if second := time.Now().Unix(); err == nil && h.checked.Load() != second {
		if now, err = s.listing.Stat(ctx, i); err == nil {
			err = s.unchanged(i, now)
		}
		if err == nil {
			h.checked.Store(second)
		}
	}
	return find.Fault(err)
}

// OpenStreamed opens a file of a streamed source, which must be as it was when it was first opened.
func (s *Set) OpenStreamed(ctx context.Context, i int) (storage.File, error) {
	file, err := s.listing.Open(ctx, i)
	if err != nil {
		return nil, find.Fault(err)
	}
	sh := &s.shards[i]
	sh.opened.Do(func() { sh.info = file.Info() })
	if err := s.unchanged(i, file.Info()); err != nil {
		return nil, find.Fault(errors.Join(err, file.Close()))
	}
	return file, nil
}

// ConfirmStreamed follows the reading of a streamed segment, and returns its error with the file's name.
// A file that is being rewritten looks damaged, or worse, does not.
func (s *Set) ConfirmStreamed(ctx context.Context, i int, file storage.File, readErr error) error {
	_, err := s.stillSame(i, file)
	if err == nil && !s.remote {
		var now storage.Info
		if now, err = s.listing.Stat(ctx, i); err == nil {
			err = s.unchanged(i, now)
		}
	}
	if err == nil && readErr != nil {
		return fmt.Errorf("%s: %w", s.listing.Location(i), readErr)
	}
	return find.Fault(err)
}

// compareContent tells a copy that restored the modification time from a new link or new permissions.
func (s *Set) compareContent(ctx context.Context, i int, touched uint64) error {
	s.touches.Lock()
	defer s.touches.Unlock()
	if s.touches.harmless[i] == touched {
		return nil
	}
	content, err := index.ContentOf(func(w *index.Writer) error { return s.scan(ctx, i, w) })
	if stream.IsFault(err) || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	} else if err != nil || content != s.shards[i].index.Content {
		return s.changed(i)
	}
	if s.touches.harmless == nil {
		s.touches.harmless = map[int]uint64{}
	}
	s.touches.harmless[i] = touched
	return nil
}
