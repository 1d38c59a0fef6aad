package ranges

import (
	"context"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

var chunks = sync.Pool{New: func() any { return new(op.Chunk) }}

// decode runs the format on n items of c. They go in a chunk of their own, as a segment's rows need not be neighbours.
func (d *dataset) decode(ctx context.Context, c *op.Chunk, want func(string) bool, n int, item func(int) *op.Item) error {
	own := chunks.Get().(*op.Chunk)
	defer func() {
		clear(own.Items)
		own.Memory = nil
		chunks.Put(own)
	}()
	*own = op.Chunk{Items: slices.Grow(own.Items[:0], n)[:n], Memory: slotless{c}}
	for i := range own.Items {
		own.Items[i] = *item(i)
		own.Items[i].Seed = 0 // A record is the same in every epoch.
	}
	if err := d.reader.Run(ctx, own); err != nil {
		return err
	}
	for i := range own.Items {
		it, result := item(i), &own.Items[i]
		it.Fields, it.Err, it.FailedStep = result.Fields[:0], result.Err, result.FailedStep
		if !it.Live() {
			continue
		}
		for _, f := range result.Fields {
			if f.Name = find.FieldName(f.Name); want(f.Name) {
				it.Fields = append(it.Fields, f)
			}
		}
	}
	return nil
}

// slotless is a chunk's memory less the places in the batch, since fields may still be renamed or left out.
type slotless struct{ *op.Chunk }

func (slotless) Slot(*op.Item, string, record.DType, record.Shape) []byte { return nil }

// Yield lets a format that runs for long give way to other pipelines.
func (m slotless) Yield() {
	if worker, ok := m.Memory.(interface{ Yield() }); ok {
		worker.Yield()
	}
}
