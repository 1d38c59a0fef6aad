package media

import (
	"context"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
)

// Open takes the unread file if there is one, and else data. The Input must be closed.
func Open(ctx context.Context, c *op.Chunk, unread op.Unread, data []byte, budget op.Budget) (in Input, err error) {
	in = Input{Data: data, Memory: budget}
	file, ok := unread.(storage.Unread)
	if !ok {
		return in, nil
	}
	open := func() { in.File, err = file.Open(ctx) }
	if in.Name = file.Name(); storage.IsURL(in.Name) {
		in.Wait = c.Wait
		c.Wait(open)
	} else {
		open()
	}
	return in, err
}

// Close closes the File, if there is one.
func (in Input) Close() {
	if in.File != nil {
		in.File.Close()
	}
}

// Size is the file's, in bytes.
func (in Input) Size() int64 { return in.size() }

// Read returns a range that lies within the file. It may be a part of Data.
func (in Input) Read(ctx context.Context, offset, n int64) ([]byte, error) {
	if in.File == nil {
		return in.Data[offset : offset+n], nil
	}
	data := make([]byte, n)
	return data, in.readAt(ctx, data, offset)
}

// withAll runs work on all bytes of the file.
func (in Input) withAll(ctx context.Context, work func(data []byte) error) error {
	const largest = 1 << 30
	if in.File == nil {
		return work(in.Data)
	}
	if in.size() > largest {
		return fmt.Errorf("the file has %d bytes, and the limit for its format is 1 GiB; split it, or convert it to FLAC", in.size())
	}
	var held charge
	held.set(in.Memory, in.size())
	defer held.set(nil, 0)
	data, err := in.Read(ctx, 0, in.size())
	if err != nil {
		return err
	}
	return work(data)
}

// IndexWith keeps, as Index does, the numbers that another decoder makes of a whole file. The name changes with their meaning.
func IndexWith(ctx context.Context, in Input, name string, build func(data []byte) ([]int64, error)) ([]int64, error) {
	t, err := tableOf(ctx, in, name, func(ctx context.Context, in Input) (*Table, error) {
		t := &Table{}
		err := in.withAll(ctx, func(data []byte) (err error) {
			t.Ticks, err = build(data)
			return err
		})
		if err != nil {
			return nil, err
		}
		return t, nil
	})
	if err != nil {
		return nil, err
	}
	return t.Ticks, nil
}
