// Package feed decides which sample comes when, and has it at hand by then.
//
// A Cursor names the samples at a rank's positions, and a Lane those of one lane. Both keep the segments
// of the windows that they are in, and so does the Hold that goes with the samples. Segments loads those
// when they are first read, or just before, and keeps them within the budget.
package feed

import (
	"github.com/cespare/xxhash/v2"

	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/op"
)

// Feed is a source in its order, as one rank reads it.
type Feed struct {
	// Info is the source's. Order is that of its shards if it is streamed, and else that of its samples.
	Info   op.DatasetInfo
	Order  shuffle.Order
	Layout Layout
	// Segments is nil if the source has none.
	Segments *Segments
}

// Streamed reports whether the source has no index.
func (f Feed) Streamed() bool { return f.Info.Shards > 0 }

// StartIsCostly reports whether the first batch of a pass loads much of what this rank reads in all of it.
// A pass should then not be started in case it is wanted.
func (f Feed) StartIsCostly() bool {
	const many = 256
	if f.Streamed() {
		return f.Layout.Lanes > 1 && f.Info.Shards < many*f.Layout.Lanes
	}
	runs := int(f.Order.Deal.Runs)
	return f.Segments != nil && runs > 1 && len(f.Order.Info.Segments) < many*runs
}

// Ref names one use of a sample. If the source is streamed, its Index means something only to Segments,
// and only while the sample is held.
type Ref struct {
	shuffle.Pick
	Pass int64
}

// Seed is that of the sample in this use, given the pipeline's seed and what names the sample in its source.
func (r Ref) Seed(seed, name uint64) uint64 {
	if r.Round != 0 {
		name = op.Derive(name, r.Round)
	}
	return op.Derive(op.Derive(seed, uint64(r.Pass)), name)
}

// KeySeed is Seed for a sample that is named by its key.
func (r Ref) KeySeed(seed uint64, key string) uint64 { return r.Seed(seed, xxhash.Sum64String(key)) }
