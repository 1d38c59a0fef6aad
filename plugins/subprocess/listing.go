package subprocess

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
)

// listing is some fields of all samples of a source. Each is a list, or a tensor of one dimension.
type listing struct {
	info    op.DatasetInfo
	columns record.Sample
}

// ListFields implements op.FieldLister.
func (d *dataset) ListFields(ctx context.Context, fields []string) (op.Dataset, error) {
	if !d.lists {
		return nil, nil
	}
	var reply block
	setup := d.kernel.steps[0].setup
	err := d.kernel.pool.call(ctx, time.Time{}, func(p *process, _ *claim) (err error) {
		if _, err = p.setUp(setup); err != nil {
			return err
		}
		reply, _, err = p.askForBlock(pluginrpc.Request{List: &pluginrpc.List{Step: setup.Step, Fields: fields}})
		return err
	})
	if err != nil || len(reply.entries) == 0 {
		return nil, err
	}
	l := &listing{info: d.info, columns: reply.entries[0].Sample}
	for _, f := range l.columns.Fields {
		v := f.Value
		if int64(len(v.Items)) != d.info.Len && (v.Kind != record.Tensor || v.Shape != record.Dims(int(d.info.Len))) {
			return nil, fmt.Errorf("the plugin lists field %q as %s, for %d samples", f.Name, v.Type(), d.info.Len)
		}
	}
	return l, nil
}

func (l *listing) Info() op.DatasetInfo { return l.info }

func (l *listing) Read(_ context.Context, c *op.Chunk, _ func(string) bool) error {
	for it := range c.Live() {
		it.Key = strconv.FormatInt(it.Index, 10)
		for _, f := range l.columns.Fields {
			if f.Value.Kind == record.List {
				it.Set(f.Name, f.Value.Items[it.Index].Share())
				continue
			}
			column := record.Column{Kind: record.Tensor, DType: f.Value.DType, Data: f.Value.Data}
			it.Set(f.Name, column.Row(int(it.Index)))
		}
	}
	return nil
}

func (*listing) Close() error { return nil }
