package shuffle

import (
	"slices"
	"sort"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// windowBlocks is how many blocks are open at once: enough to mix shards that are sorted by class.
const windowBlocks = 8

// Order describes the passes over a dataset.
type Order struct {
	Samples int64   // in the dataset
	Keep    *Subset // nil keeps all
	Shuffle bool
	Key     uint64
	Blocks  []int64 // as in op.DatasetInfo
}

// Len is the number of samples in one pass.
func (o Order) Len() int64 {
	if o.Keep != nil {
		return o.Keep.Len()
	}
	return o.Samples
}

// Pass returns a function from each position of a pass to an index of the dataset.
func (o Order) Pass(pass int64) func(position int64) int64 {
	key, n := op.Derive(o.Key, uint64(pass)), o.Len()
	at := func(position int64) int64 { return position }
	if o.Shuffle && len(o.Blocks) > windowBlocks {
		at = o.blockShuffle(key)
	} else if o.Shuffle {
		at = func(position int64) int64 { return permute(position, n, key) }
	}
	if o.Keep == nil {
		return at
	}
	return func(position int64) int64 { return o.Keep.at(at(position)) }
}

// blockShuffle permutes the blocks, and then the samples within each window of consecutive blocks.
func (o Order) blockShuffle(key uint64) func(int64) int64 {
	bounds := append(slices.Clone(o.Blocks), o.Samples)
	if o.Keep != nil {
		for i, index := range bounds {
			bounds[i] = o.Keep.rank(index)
		}
	}
	count := len(o.Blocks)
	first := make([]int64, count)    // the first sample of the block in each place
	starts := make([]int64, count+1) // the position where each place starts
	for place := range count {
		block := permute(int64(place), int64(count), key)
		first[place] = bounds[block]
		starts[place+1] = starts[place] + bounds[block+1] - bounds[block]
	}
	placeOf := func(position int64) int {
		return sort.Search(count, func(place int) bool { return starts[place+1] > position })
	}
	return func(position int64) int64 {
		window := placeOf(position) / windowBlocks
		start, end := starts[window*windowBlocks], starts[min((window+1)*windowBlocks, count)]
		position = start + permute(position-start, end-start, op.Derive(key, uint64(window)))
		place := placeOf(position)
		return first[place] + position - starts[place]
	}
}
