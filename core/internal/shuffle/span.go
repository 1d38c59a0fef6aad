package shuffle

import (
	"slices"
	"sort"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// windowBlocks is how many blocks are open at once: enough to mix shards that are sorted by class.
const windowBlocks = 8

// span is a range of the kept samples, as the bounds of its blocks from its start to its end.
type span []int64

// span covers the kept samples among a range of the dataset's indexes.
func (o Order) span(start, end int64) span {
	from, _ := slices.BinarySearch(o.Info.Blocks, start+1)
	to, _ := slices.BinarySearch(o.Info.Blocks, end)
	bounds := slices.Concat([]int64{start}, o.Info.Blocks[from:max(from, to)], []int64{end})
	if o.Keep != nil {
		for i, index := range bounds {
			bounds[i] = o.Keep.rank(index)
		}
	}
	return bounds
}

func (s span) length() int64 { return s[len(s)-1] - s[0] }

// first is the span of the first n samples.
func (s span) first(n int64) span {
	if n >= s.length() {
		return s
	}
	inside, _ := slices.BinarySearch(s, s[0]+n)
	return append(slices.Clone(s[:inside]), s[0]+n)
}

// order gives the sample at each position: in turn, or shuffled if there is a key.
func (s span) order(key *uint64, pass int64, round uint64, announce func(now, next []int64)) func(int64) int64 {
	if key == nil {
		return func(position int64) int64 { return s[0] + position }
	}
	passKey := keyOf(*key, pass, round)
	if len(s)-1 > windowBlocks {
		return s.blockShuffle(passKey, func(window int) {
			next := s.window(passKey, window+1)
			if (window+1)*windowBlocks >= len(s)-1 {
				next = s.window(keyOf(*key, pass+1, round), 0)
			}
			announce(s.window(passKey, window), next)
		})
	}
	return func(position int64) int64 { return s[0] + permute(position, s.length(), passKey) }
}

// blockShuffle permutes the blocks, and then the samples within each window of consecutive blocks.
// It calls enter as it reaches each window.
func (s span) blockShuffle(key uint64, enter func(window int)) func(int64) int64 {
	count, entered := len(s)-1, -1
	first := make([]int64, count)    // the first sample of the block in each place
	starts := make([]int64, count+1) // the position where each place starts
	for place := range count {
		block := permute(int64(place), int64(count), key)
		first[place] = s[block]
		starts[place+1] = starts[place] + s[block+1] - s[block]
	}
	placeOf := func(position int64) int {
		return sort.Search(count, func(place int) bool { return starts[place+1] > position })
	}
	return func(position int64) int64 {
		window := placeOf(position) / windowBlocks
		if window > entered {
			entered = window
			enter(window)
		}
		start, end := starts[window*windowBlocks], starts[min((window+1)*windowBlocks, count)]
		position = start + permute(position-start, end-start, op.Derive(key, uint64(window)))
		place := placeOf(position)
		return first[place] + position - starts[place]
	}
}

// window gives the first sample of each block in the n-th window that has any.
func (s span) window(key uint64, n int) (samples []int64) {
	count := len(s) - 1
	for place := n * windowBlocks; place < min((n+1)*windowBlocks, count); place++ {
		if block := permute(int64(place), int64(count), key); s[block] < s[block+1] {
			samples = append(samples, s[block])
		}
	}
	return samples
}

// announce passes kept samples on to Ahead, as the dataset's indexes.
func (o Order) announce(now, next []int64) {
	if o.Ahead == nil {
		return
	}
	if o.Keep != nil {
		for _, samples := range [][]int64{now, next} {
			for i := range samples {
				samples[i] = o.Keep.at(samples[i])
			}
		}
	}
	o.Ahead.Anticipate(now, next)
}
