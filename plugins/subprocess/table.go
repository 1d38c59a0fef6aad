package subprocess

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
)

// table is a plugin's source that gives any rows as columns, and draws no random numbers.
type table struct {
	info op.DatasetInfo
	pool *pool
	step step
}

// column is some rows of one field: flat, or else one value for each.
type column struct {
	flat   *record.Column
	values []record.Value
}

func (t *table) Info() op.DatasetInfo { return t.info }

// Version implements op.Versioned. The fingerprint covers all of the content.
func (t *table) Version(_ context.Context, index int64) (string, error) {
	return t.info.Fingerprint + ":" + strconv.FormatInt(index, 10), nil
}

func (t *table) Read(ctx context.Context, c *op.Chunk, want func(field string) bool) error {
	items := slices.Collect(c.Live())
	indexes := make([]int64, len(items))
	for i, it := range items {
		indexes[i] = it.Index
		it.Key, it.Fields = op.GatheredPrefix+":"+strconv.FormatInt(it.Index, 10), it.Fields[:0]
	}
	fields := slices.DeleteFunc(slices.Clone(t.info.Schema.Names()), func(name string) bool { return !want(name) })
	if len(items) == 0 || len(fields) == 0 {
		return nil
	}
	return t.fetch(ctx, indexes, fields, func(columns []column) {
		for i, it := range items {
			for f, column := range columns {
				it.Fields = append(it.Fields, record.Field{Name: fields[f], Value: column.row(i).CloneWith(c.Alloc)})
			}
		}
	})
}

// Gather implements op.Gatherer.
func (t *table) Gather(ctx context.Context, indexes []int64, fields []string, use func([]*record.Column)) error {
	return t.fetch(ctx, indexes, fields, func(columns []column) {
		flat := make([]*record.Column, len(columns))
		for i := range columns {
			flat[i] = columns[i].flat
		}
		use(flat)
	})
}

// Close does nothing: the processes are the plugin's.
func (t *table) Close() error { return nil }

// fetch calls use with columns that lie in a process's shared memory.
func (t *table) fetch(ctx context.Context, indexes []int64, fields []string, use func([]column)) error {
	names := make([]record.Value, len(fields))
	for i, name := range fields {
		names[i] = record.NewString(name)
	}
	request := make([]record.Entry, 1)
	request[0].Set(pluginrpc.IndexesField, record.NewTensor(indexes, len(indexes)))
	request[0].Set(pluginrpc.FieldsField, record.NewList(names))
	size := record.FrameSize(request)
	return t.pool.call(ctx, time.Time{}, func(p *process, claim *claim) error {
		if _, err := p.setUp(t.step.setup); err != nil {
			return err
		}
		err := claim.use(func() error {
			frame, err := p.memory.Reserve(size)
			if err == nil {
				record.EncodeFrame(frame, request)
			}
			return err
		})
		if err != nil {
			return err
		}
		response, err := p.ask(pluginrpc.Request{Run: &pluginrpc.Run{Steps: []int{t.step.setup.Step}, Size: size}})
		if err != nil {
			return err
		}
		if len(response.Failures) > 0 { // It is not known which row is to blame.
			return op.Transient(errors.New(response.Failures[0].Error))
		}
		return claim.use(func() error {
			columns, err := t.readColumns(p, response, fields, len(indexes))
			if err != nil {
				return p.malformed(err)
			}
			p.charge(&p.shared, max(p.shared, int64(response.End)))
			use(columns)
			return nil
		})
	})
}

func (t *table) readColumns(p *process, response pluginrpc.Response, fields []string, rows int) ([]column, error) {
	memory, err := p.replyMemory(response)
	if err != nil {
		return nil, err
	}
	entries, err := p.decoder.Decode(memory[response.Table:], memory)
	if err != nil {
		return nil, err
	}
	if len(entries) != 1 {
		return nil, fmt.Errorf("it has %d results instead of one", len(entries))
	}
	columns := make([]column, len(fields))
	for i, name := range fields {
		var parts []record.Value
		if v := entries[0].Get(name); v != nil {
			parts = v.Items
		}
		declared, _ := t.info.Schema.Lookup(name)
		if columns[i], err = newColumn(parts, declared.NotNull(), rows); err != nil {
			return nil, fmt.Errorf("column %q: %w", name, err)
		}
	}
	return columns, nil
}

// newColumn checks the parts that a column travels in: its values, or its data, lengths and nulls.
func newColumn(parts []record.Value, declared record.Type, rows int) (column, error) {
	if len(parts) == 1 && len(parts[0].Items) == rows {
		return column{values: parts[0].Items}, nil
	}
	if len(parts) != 3 || parts[0].Kind != record.Tensor || parts[0].Shape.Rank() == 0 {
		return column{}, errors.New("it has neither a value for each row, nor data, lengths and nulls")
	}
	data, lengths, nulls := parts[0], parts[1], parts[2]
	c := &record.Column{Kind: record.Tensor, DType: data.DType, Data: data.Data}
	if declared.Kind == record.String || declared.Kind == record.Bytes {
		c.Kind, c.DType = declared.Kind, 0
	}
	if nulls.Kind != record.Null {
		if nulls.DType != record.Bool || nulls.Shape != record.Dims(rows) {
			return column{}, errors.New("its nulls are not one bool for each row")
		}
		c.Nulls = record.Elements[bool](nulls)
	}
	if lengths.Kind == record.Null {
		if c.Kind != record.Tensor || data.Shape.Dim(0) != rows {
			return column{}, errors.New("its data does not have one element for each row")
		}
		c.Shape = record.Dims(data.Shape.Slice()[1:]...)
		return column{flat: c}, nil
	}
	var err error
	c.Spans, err = spansOf(lengths, data, rows)
	return column{flat: c}, err
}

func spansOf(lengths, data record.Value, rows int) ([]record.Span, error) {
	if lengths.DType != record.Int64 || lengths.Shape != record.Dims(rows) || uint64(len(data.Data)) > math.MaxUint32 {
		return nil, errors.New("its lengths are not one int64 for each row, or its data is past 4 GiB")
	}
	spans, size := make([]record.Span, rows), int64(data.DType.Size())
	var at int64
	for i, n := range record.Elements[int64](lengths) {
		if n < 0 || n > int64(len(data.Data)) || at+n*size > int64(len(data.Data)) {
			return nil, errors.New("its lengths do not fit its data")
		}
		spans[i] = record.Span{Start: uint32(at), Size: uint32(n * size)}
		at += n * size
	}
	return spans, nil
}

func (c column) row(i int) record.Value {
	if c.flat == nil {
		return c.values[i]
	}
	return c.flat.Row(i)
}
