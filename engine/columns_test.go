package engine_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"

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
