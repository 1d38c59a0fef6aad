package webdataset

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// A segment ends at the first sample that starts past either limit. They decide the shuffled order,
// and so are part of every checkpoint.
const (
	segmentSamples = 256
	segmentBytes   = 2 << 20
)

// shardReader is an op.ShardReader. Its offsets count decompressed bytes.
type shardReader struct {
	*walker
	source  *streamed
	shard   int
	ctx     context.Context
	file    storage.File
	stored  *stream.Reader
	pending *member // the first of the next segment
	charged int64
}

func (d *streamed) open(ctx context.Context, shard int, offset int64) (*shardReader, error) {
	file, err := d.listing.Open(ctx, shard)
	if err != nil {
		return nil, find.Fault(err)
	}
	d.first.LoadOrStore(shard, file.Info())
	r := &shardReader{source: d, shard: shard, ctx: ctx, file: file, stored: stream.FromFile(ctx, file, storage.IsURL(d.listing.Root()))}
	content, _, err := stream.Unpack(r.stored, int64(d.params.Int("max_expansion")), nil)
	if err != nil {
		return nil, errors.Join(r.named(err), file.Close())
	}
	r.walker = newWalker(content, offset)
	return r, nil
}

func (r *shardReader) named(err error) error {
	return fmt.Errorf("%s: %w", r.source.listing.Location(r.shard), err)
}

func (r *shardReader) Next(c *op.Chunk, want func(string) bool) (int64, error) {
	err := r.fill(c, want)
	// A shard that is being rewritten looks damaged, or worse, does not.
	if changed := r.unchanged(); changed != nil {
		err = changed
	}
	buffers := r.stored.Size()
	if r.in != r.stored {
		buffers += r.in.Size()
	}
	r.charge(buffers)
	switch {
	case err != nil:
		return 0, r.named(err)
	case r.pending == nil:
		return 0, io.EOF
	}
	return r.pending.start, nil
}

func (r *shardReader) fill(c *op.Chunk, want func(string) bool) (err error) {
	m := r.pending
	if m == nil {
		m, err = r.next()
	}
	for start, samples := r.start, 0; m != nil && err == nil; m, err = r.next() {
		if m.first {
			if samples++; samples > segmentSamples || m.start-start >= segmentBytes {
				break
			}
			c.Items = append(c.Items, op.Item{})
		}
		it := &c.Items[len(c.Items)-1]
		if it.Key = m.key; it.Live() && want(m.field) {
			if err := r.readMember(m, c, it); err != nil {
				return err
			}
		}
	}
	r.pending = m
	return err
}

func (r *shardReader) readMember(m *member, c *op.Chunk, it *op.Item) error {
	data := c.Alloc(int(storedSize(m.Header)))
	if _, err := io.ReadFull(r.in, data); err != nil {
		return r.explain(err)
	}
	if value, err := valueOf(m.Header, typeOf(m.field, r.source.params.Bool("decode")), c, data); err != nil {
		it.Fail(op.SourceStep, fmt.Errorf("%s: %w", r.source.listing.Key(r.shard), err))
	} else {
		it.Set(m.field, value)
	}
	return nil
}

func (r *shardReader) unchanged() error {
	now, err := r.source.listing.Stat(r.ctx, r.shard)
	first, _ := r.source.first.Load(r.shard)
	if then := first.(storage.Info); err == nil && (now.Size != then.Size || now.Stamp != then.Stamp) {
		err = storage.ErrChanged
	}
	return find.Fault(err)
}

func (r *shardReader) charge(bytes int64) {
	if r.source.budget != nil {
		r.source.budget.Charge(bytes - r.charged)
	}
	r.charged = bytes
}

func (r *shardReader) Close() error {
	r.charge(0)
	return r.file.Close()
}
