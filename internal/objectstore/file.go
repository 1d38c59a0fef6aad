package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/sync/errgroup"

	"github.com/cedar-engine/cedar-engine/core/storage"
)

type file struct {
	reader  rangeReader
	retrier *retrier
	name    string
	info    storage.Info
}

func (f *file) Info() storage.Info { return f.info }
func (f *file) Close() error       { return nil }

// ReadAt splits a large read, since one connection to an object store is slower than the network.
func (f *file) ReadAt(ctx context.Context, p []byte, offset int64) error {
	const partSize, partsAtOnce = 2 << 20, 8
	if offset < 0 || offset+int64(len(p)) > f.info.Size {
		return fmt.Errorf("%s: %w", f.name, io.ErrUnexpectedEOF)
	}
	parts := len(p) / partSize
	if parts < 2 {
		return f.readPart(ctx, p, offset)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partsAtOnce)
	for i := range parts {
		start, end := i*len(p)/parts, (i+1)*len(p)/parts
		group.Go(func() error { return f.readPart(ctx, p[start:end], offset+int64(start)) })
	}
	return group.Wait()
}

func (f *file) copyTo(ctx context.Context, to io.Writer) error {
	const atOnce = 32 << 20
	buffer := make([]byte, min(f.info.Size, atOnce))
	for offset := int64(0); offset < f.info.Size; offset += atOnce {
		part := buffer[:min(f.info.Size-offset, atOnce)]
		if err := f.ReadAt(ctx, part, offset); err != nil {
			return err
		}
		if _, err := to.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// readPart goes on from where a reply was cut.
func (f *file) readPart(ctx context.Context, p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	return f.retrier.do(ctx, f.name, func(ctx context.Context, progress func()) error {
		body, stamp, err := f.reader.get(ctx, f.name, f.info.Stamp, offset, int64(len(p)))
		if errors.Is(err, fs.ErrNotExist) {
			return permanent{storage.ErrChanged}
		} else if err != nil {
			return err
		}
		defer body.Close()
		if stamp != f.info.Stamp {
			return permanent{storage.ErrChanged}
		}
		for len(p) > 0 && err == nil {
			var n int
			if n, err = body.Read(p); n > 0 {
				p, offset = p[n:], offset+int64(n)
				progress()
			}
		}
		if len(p) > 0 {
			return fmt.Errorf("the reply was cut: %v", err)
		}
		return nil
	})
}
