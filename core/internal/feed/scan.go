package feed

import (
	"context"
	"io"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Scan shows visit the samples of one pass over a streamed source, in the order of a single lane, for as
// long as it asks for more. It may keep them.
func (f Feed) Scan(ctx context.Context, pass int64, visit func(*op.Item) (more bool)) error {
	const chunk = 32
	f.Layout = Layout{Lanes: 1}
	wake := make(chan struct{}, 1)
	lane := f.Lane(ctx, LaneStart{Epoch: pass, Wake: wake})
	defer lane.Close()
	for {
		s, err := lane.Take(chunk)
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		c := op.Chunk{Items: make([]op.Item, len(s.Refs))}
		for i, ref := range s.Refs {
			c.Items[i].Index = ref.Index
		}
		err = reader{segments: f.Segments}.Read(ctx, &c, nil)
		s.Hold.Release()
		if err != nil {
			return err
		}
		for i := range c.Items {
			if !visit(&c.Items[i]) {
				return nil
			}
		}
		if len(c.Items) == 0 {
			select {
			case <-wake:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}
