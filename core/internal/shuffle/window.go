package shuffle

import (
	"sort"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// windowSegments is how many segments are open at once: enough to mix shards that are sorted by class.
const windowSegments = 8

// Window is the segments that a stretch of positions draws from. Each Run goes through each Part of a
// mixture one window after another.
type Window struct {
	Run  int64
	Part int
	// Key tells the window from its neighbours.
	Key uint64
	// Samples has the index of one sample in each segment, and Next the same for those that follow.
	Samples, Next []int64
}

// piece is a segment's samples at the positions from start up to end, before its window is shuffled.
// A run's first and last piece may be only part of their segments, after skip samples.
type piece struct {
	first, size      int64 // of the segment, in kept samples
	skip, start, end int64
}

// windows shuffles pieces within groups of consecutive ones.
type windows struct {
	span   *span
	pieces []piece
	cuts   []int // where each window starts among the pieces, and where the last ends
	keyOf  func(window int) uint64
	// cutKey divides a segment between the runs that share it.
	cutKey uint64
	// drawKey is for a span that has weights.
	drawKey uint64
	round   uint64
	run     int64

	// recent has two, since a mixture goes back and forth where one ends.
	recent [2]openWindow
}

type openWindow struct {
	*Window
	pieces     []piece
	start, end int64
	order      permutation
}

func (w *windows) at(position int64) (Pick, *Window) {
	open := &w.recent[0]
	if position < open.start || position >= open.end {
		w.recent[0], w.recent[1] = w.recent[1], w.recent[0]
		if position < open.start || position >= open.end {
			*open = w.open(position)
		}
	}
	position = open.start + open.order.at(position-open.start)
	// Counting has no branch to mispredict, as a search would.
	place := 0
	for i := range open.pieces {
		place += int(uint64(open.pieces[i].end-1-position) >> 63)
	}
	return w.pick(&open.pieces[place], position), open.Window
}

func (w *windows) pick(p *piece, position int64) Pick {
	if weights := w.span.weights; weights != nil {
		kept, use := weights.draw(p.first, p.size, op.Derive(w.drawKey, uint64(position)))
		return Pick{w.span.index(kept), use}
	}
	row := p.skip + position - p.start
	if p.end-p.start < p.size {
		row = permute(row, p.size, op.Derive(w.cutKey, ^uint64(p.first)))
	}
	return Pick{w.span.index(p.first + row), w.round}
}

func (w *windows) open(position int64) openWindow {
	n := sort.Search(len(w.cuts)-1, func(n int) bool { return w.pieces[w.cuts[n+1]-1].end > position })
	pieces := w.pieces[w.cuts[n]:w.cuts[n+1]]
	start, end := pieces[0].start, pieces[len(pieces)-1].end
	window := &Window{Run: w.run, Part: w.span.part, Key: w.keyOf(n), Samples: w.samples(pieces)}
	if n+2 < len(w.cuts) {
		window.Next = w.samples(w.pieces[w.cuts[n+1]:w.cuts[n+2]])
	}
	return openWindow{window, pieces, start, end, newPermutation(end-start, window.Key).tabulated()}
}

func (w *windows) samples(pieces []piece) (indexes []int64) {
	for i := range pieces {
		if p := &pieces[i]; p.start < p.end {
			indexes = append(indexes, w.pick(p, p.start).Index)
		}
	}
	return indexes
}
