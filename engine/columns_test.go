package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/engine"
)

const countsRows, countsSegment = 6000, 500

// counts is a table of one column, x. It counts the rows that are read as samples.
type counts struct {
	x       []int64
	samples atomic.Int64
}

func (d *counts) provider() op.Provider {
	spec := op.Spec{Name: "counts", Kind: op.Reader, Opaque: true}
	open := func(context.Context, op.Params, op.Env) (op.Dataset, error) { return d, nil }
	return op.Provider{Sources: []op.Source{{Spec: spec, Open: open}}}
}

func (d *counts) Info() op.DatasetInfo {
	info := op.DatasetInfo{Len: countsRows, Columnar: true, Schema: record.Schema{}.With("x", record.TensorType(record.Int64, record.NoRole))}
	for first := int64(0); first < countsRows; first += countsSegment {
		info.Segments = append(info.Segments, op.Extent{First: first, Len: countsSegment})
	}
	return info
}

func (d *counts) Read(context.Context, *op.Chunk, func(string) bool) error { return nil }
func (d *counts) Close() error                                             { return nil }

func (d *counts) Load(_ context.Context, request op.LoadRequest) (op.Segment, *op.Cursor, error) {
	return someCounts{d, request.Offset}, nil, nil
}

type someCounts struct {
	all   *counts
	first int64
}

func (s someCounts) Len() int              { return countsSegment }
func (s someCounts) Size() int64           { return 8 * countsSegment }
func (s someCounts) Buffers() []op.Buffer  { return nil }
func (s someCounts) Release()              {}
func (s someCounts) Keys() (string, int64) { return "t", s.first }

func (s someCounts) Column(string) *record.Column {
	return &record.Column{Kind: record.Tensor, DType: record.Int64, Data: record.NewTensor(s.all.x[s.first:][:countsSegment]).Data}
}

func (s someCounts) Read(_ context.Context, c *op.Chunk, rows []op.Row) error {
	s.all.samples.Add(int64(len(rows)))
	for _, row := range rows {
		row.Item.Key = fmt.Sprint("t:", s.first+int64(row.N))
		row.Item.Set("x", s.Column("x").Row(row.N).CloneWith(c.Alloc))
	}
	return nil
}

func TestOnlyTheNeighboursOfABadRowBecomeSamples(t *testing.T) {
	for _, filter := range []string{"", "{filter: {max: 70}, field: x},"} {
		for _, bad := range []int64{0, 3} {
			data := &counts{x: make([]int64, countsRows)}
			for i := range data.x {
				data.x[i] = int64(i % 100)
			}
			for i := range bad {
				data.x[1000*i] = -5
			}
			run := func(optimize string) (digest string, samples, skipped int64) {
				document := "{source: {counts: {}}, on_error: {skip: {max_fraction: 0.01}}, steps: [shuffle, " + filter + " {log1p: x}, {batch: 128}]}"
				options := engine.Options{Optimize: optimize, Workers: 4, Epochs: 1, Log: slog.New(slog.DiscardHandler)}
				l := mustOpen(document, options, data.provider())
				defer l.Close()
				batches, err := readEpoch(l)
				if err != nil {
					t.Fatal(err)
				}
				sum := engine.NewDigest()
				for _, b := range batches {
					sum.Add(b)
					skipped += int64(b.Skipped)
				}
				return sum.String(), data.samples.Swap(0), skipped
			}
			want, _, _ := run("none")
			got, samples, skipped := run("all")
			if got != want || skipped != bad || samples > 32*bad {
				t.Errorf("filter %q, %d bad rows: %d skipped, %d read as samples, same digest: %v", filter, bad, skipped, samples, got == want)
			}
		}
	}
}

// texts is counts whose x is one long text in every row, as a dictionary of one entry gives it.
type texts struct {
	*counts
	column record.Column
}

type someTexts struct {
	someCounts
	column *record.Column
}

func (d *texts) Info() op.DatasetInfo {
	info := d.counts.Info()
	info.Schema = record.Schema{}.With("x", record.Type{Kind: record.String})
	return info
}

func (d *texts) Load(_ context.Context, request op.LoadRequest) (op.Segment, *op.Cursor, error) {
	return someTexts{someCounts{d.counts, request.Offset}, &d.column}, nil, nil
}

func (s someTexts) Column(string) *record.Column { return s.column }

func TestGatheredColumnsStayWithinTheBudget(t *testing.T) {
	const textBytes, batch, budget = 256 << 10, 16, 8 << 20
	data := &texts{&counts{x: make([]int64, countsRows)}, record.Column{Kind: record.String, Data: make([]byte, textBytes)}}
	data.column.Spans = slices.Repeat([]record.Span{{Size: textBytes}}, countsSegment)
	provider := data.provider()
	provider.Sources[0].Open = func(context.Context, op.Params, op.Env) (op.Dataset, error) { return data, nil }

	// The step leaves little of the texts, so the size of the batches says nothing about the work.
	var inWork, most atomic.Int64
	number := record.TensorType(record.Uint8, record.NoRole)
	spec := op.Spec{Name: "shrink", Kind: op.Map, Reads: []op.Port{{Field: "x"}}, Writes: []op.Port{{Field: "x", Type: number}}}
	provider.Operators = []op.Operator{{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := op.NewStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		step.Kernel = op.Each(cfg.ID, func(_ *op.Chunk, it *op.Item) error {
			it.Set("x", record.NewScalar(uint8(0)))
			return nil
		})
		step.Columns = func(_ *op.Chunk, table *op.Table) bool {
			size := int64(len(table.Columns["x"].Data))
			most.Store(max(most.Load(), inWork.Add(size)))
			time.Sleep(5 * time.Millisecond)
			inWork.Add(-size)
			table.Columns["x"] = record.Column{Kind: record.Tensor, DType: record.Uint8, Data: make([]byte, table.Rows)}
			return true
		}
		return step, nil
	}}}
	for _, filter := range []string{"", "{filter: {max: 1}, field: x},"} {
		document := fmt.Sprintf("{source: {counts: {}}, steps: [{take: 256}, shrink, %s {batch: %d}]}", filter, batch)
		l := mustOpen(document, engine.Options{Workers: 32, Memory: budget, Epochs: 1}, provider)
		_, err := readEpoch(l)
		if err = errors.Join(err, l.Close()); err != nil {
			t.Fatal(err)
		}
		if bytes := most.Swap(0); bytes == 0 || bytes > budget+batch*textBytes {
			t.Errorf("filter %q: %d bytes of columns were in work", filter, bytes)
		}
	}
}
