package webdataset

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// streamed is the shards as an op.Streamed.
type streamed struct {
	listing *storage.Listing
	params  op.Params
	budget  op.Budget // may be nil
	info    op.DatasetInfo
	first   sync.Map // from a shard's number to its storage.Info when it was first opened
}

func openStreamed(ctx context.Context, format shards.Format, p op.Params, env op.Env) (op.Dataset, error) {
	listing, err := format.List(ctx, p, env)
	if err != nil {
		return nil, err
	}
	fingerprint, err := find.Fingerprint(ctx, listing)
	if err != nil {
		return nil, err
	}
	// Later samples may have fields that the first ones lack.
	schema := record.Schema{Open: true, Fields: map[string]record.Type{}}
	d := &streamed{listing: listing, params: p, budget: env.Memory}
	d.info = op.DatasetInfo{Shards: listing.Len(), Schema: schema, Fingerprint: find.Digest(fingerprint, "streamed")}
	for shard := 0; shard < listing.Len() && d.info.Len == 0; shard++ {
		if err := d.survey(ctx, shard); err != nil {
			return nil, err
		}
	}
	if d.info.Len == 0 {
		return nil, shards.NoSamples(listing)
	}
	return d, nil
}

// survey learns the fields from a shard's first segment, and takes all the data to be like that.
func (d *streamed) survey(ctx context.Context, shard int) error {
	r, err := d.open(ctx, shard, 0)
	if err != nil {
		return err
	}
	defer r.Close()
	var c op.Chunk
	offset, err := r.Next(&c, func(string) bool { return false })
	samples := float64(len(c.Items))
	if err == nil {
		samples *= float64(r.file.Info().Size) / float64(min(offset, r.stored.Offset()))
	} else if err != io.EOF {
		return err
	}
	d.info.Len = int64(samples) * int64(d.info.Shards)
	for field := range r.seen {
		d.info.Schema.Fields[field] = typeOf(field, d.params.Bool("decode"))
	}
	return nil
}

func (d *streamed) Info() op.DatasetInfo { return d.info }

func (d *streamed) Read(context.Context, *op.Chunk, func(string) bool) error {
	return op.Fatal(errors.New("streamed shards cannot be read by index"))
}

func (d *streamed) OpenShard(ctx context.Context, shard int, offset int64) (op.ShardReader, error) {
	r, err := d.open(ctx, shard, offset)
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (d *streamed) Close() error { return nil }
