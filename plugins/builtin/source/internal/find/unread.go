package find

import (
	"context"
	"errors"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
)

// ReadField gives an item a file as a field of bytes, unless the step that needs the file will open it itself.
// Errors are as those of ReadWhole.
func ReadField(ctx context.Context, c *op.Chunk, it *op.Item, field string, store storage.Store, name string) error {
	if field == c.LeaveUnread {
		it.Unread = unread{store, field, name}
		it.Set(field, record.NewBytes(nil))
		return nil
	}
	data, err := ReadWhole(ctx, c, store, name)
	if err == nil {
		it.Set(field, record.NewBytes(data))
	}
	return err
}

// unread is a storage.Unread whose faults are marked as by Fault.
type unread struct {
	store       storage.Store
	field, name string
}

func (u unread) Field() string { return u.field }
func (u unread) Name() string  { return u.name }

func (u unread) Size(ctx context.Context) (int64, error) {
	info, err := u.store.Stat(ctx, u.name)
	return info.Size, Fault(err)
}

func (u unread) Open(ctx context.Context) (storage.File, error) {
	f, err := u.store.Open(ctx, u.name)
	if errors.Is(err, storage.ErrBrokenLink) {
		return nil, err
	} else if err != nil {
		return nil, Fault(err)
	}
	return markedFile{f}, nil
}

type markedFile struct{ storage.File }

func (f markedFile) ReadAt(ctx context.Context, p []byte, offset int64) error {
	return Fault(f.File.ReadAt(ctx, p, offset))
}
