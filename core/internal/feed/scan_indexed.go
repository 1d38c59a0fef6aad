package feed

import (
	"cmp"
	"context"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// IndexScan reads every sample of an indexed source once, outside any run.
type IndexScan struct {
	Dataset op.Dataset
	// Segments is nil if Read gives all that Want accepts.
	Segments *Segments
	Want     func(field string) bool
	// Chunk is the number of samples in one read, and Workers the number of reads at a time.
	Chunk   int64
	Workers int
}

// Run shows visit the samples by rising index, for as long as it asks for more.
func (s IndexScan) Run(ctx context.Context, visit func(*op.Chunk) (more bool, err error)) error {
	type read struct {
		chunk op.Chunk
		done  chan error
	}
	info := s.Dataset.Info()
	f := Feed{Segments: s.Segments, Layout: Layout{Samples: info.Len, Size: 1, World: 1}}
	f.Order.Info = op.DatasetInfo{Len: info.Len, Segments: info.Segments}
	cursor, source := f.Cursor(Prefetch{On: true}), s.Segments.Reader(s.Dataset)
	defer cursor.Close()

	var pending []*read
	var spare []op.Item
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		for _, r := range pending {
			<-r.done //nolint:errcheck // The scan has already ended with its own result.
		}
	}()
	for next := int64(0); next < info.Len || len(pending) > 0; {
		for next < info.Len && len(pending) < max(s.Workers, 1) {
			r := &read{done: make(chan error, 1)}
			if r.chunk.Items, spare = spare, nil; r.chunk.Items == nil {
				r.chunk.Items = make([]op.Item, s.Chunk)
			}
			r.chunk.Items = r.chunk.Items[:min(s.Chunk, info.Len-next)]
			var hold Hold
			for i := range r.chunk.Items {
				it := &r.chunk.Items[i]
				fields := it.Fields[:0]
				*it = op.Item{Index: cursor.Ref(next, &hold).Index}
				it.Fields, it.Seed = fields, op.Derive(0, uint64(next))
				next++
			}
			pending = append(pending, r)
			go func() {
				err := source.Read(ctx, &r.chunk, s.Want)
				hold.Release()
				r.done <- err
			}()
		}
		r := pending[0]
		pending = pending[1:]
		if err := cmp.Or(<-r.done, ctx.Err()); err != nil {
			return err
		}
		if more, err := visit(&r.chunk); !more {
			return err
		}
		spare = r.chunk.Items
	}
	return nil
}
