package shuffle

import (
	"cmp"
	"slices"
	"sort"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// span is a range of the kept samples. It is for one goroutine.
type span struct {
	// bounds are those of its segments, from its start to its end.
	bounds []int64
	// segmented is false if the order has no segments to respect, and the bounds are only the two ends.
	segmented bool
	keep      *Subset
	part      int
	// weights, if set, make each position a draw from its piece's segment.
	weights *Weights

	// placed is the segments as placedKey permutes them, which all runs of a pass share.
	placed    []piece
	placedKey uint64
}

// span covers the kept samples among a range of the dataset's indexes.
func (o Order) span(start, end int64, shuffled bool) *span {
	s := &span{bounds: []int64{start}, keep: o.Keep}
	first, _ := slices.BinarySearchFunc(o.Info.Segments, start, func(e op.Extent, index int64) int { return cmp.Compare(e.First, index) })
	for _, e := range o.Info.Segments[first:] {
		if e.First >= end {
			break
		}
		if shuffled && e.Scatter {
			continue
		}
		s.segmented = true
		if e.First > start {
			s.bounds = append(s.bounds, e.First)
		}
	}
	s.bounds = append(s.bounds, end)
	if o.Keep != nil {
		for i, index := range s.bounds {
			s.bounds[i] = o.Keep.rank(index)
		}
	}
	return s
}

func (s *span) length() int64 { return s.bounds[len(s.bounds)-1] - s.bounds[0] }

// truncate leaves the first n samples.
func (s *span) truncate(n int64) {
	if n < s.length() {
		end := s.bounds[0] + n
		inside, _ := slices.BinarySearch(s.bounds, end)
		s.bounds = append(s.bounds[:inside], end)
	}
}

// index is the dataset's for a kept sample.
func (s *span) index(kept int64) int64 {
	if s.keep == nil {
		return kept
	}
	return s.keep.at(kept)
}

// order walks through the whole span: in turn, or shuffled if there is a key.
func (s *span) order(key *uint64, round uint64) Walk {
	count := len(s.bounds) - 1
	switch {
	case key == nil:
		return s.inTurn(round)
	case !s.segmented:
		p := newPermutation(s.length(), *key).tabulated()
		return func(position int64) (Pick, *Window) { return Pick{s.index(s.bounds[0] + p.at(position)), round}, nil }
	case count <= windowSegments:
		pieces := s.pieces(func(place int) int { return place })
		return (&windows{span: s, pieces: pieces, cuts: []int{0, count}, keyOf: func(int) uint64 { return *key }, round: round}).at
	}
	w := &windows{span: s, pieces: s.permuted(*key), keyOf: func(n int) uint64 { return op.Derive(*key, uint64(n)) }, round: round}
	for place := 0; place < count; place += windowSegments {
		w.cuts = append(w.cuts, place)
	}
	w.cuts = append(w.cuts, count)
	return w.at
}

func (s *span) inTurn(round uint64) Walk {
	const ahead = 6
	var w *Window
	var from, to int64
	return func(position int64) (Pick, *Window) {
		kept := s.bounds[0] + position
		if s.segmented && (kept < from || kept >= to) {
			n := sort.Search(len(s.bounds), func(n int) bool { return s.bounds[n] > kept })
			from, to = s.bounds[n-1], s.bounds[n]
			w = &Window{Part: s.part, Key: uint64(from), Samples: []int64{s.index(kept)}}
			for ; n+1 < len(s.bounds) && len(w.Next) < ahead; n++ {
				if s.bounds[n] < s.bounds[n+1] {
					w.Next = append(w.Next, s.index(s.bounds[n]))
				}
			}
		}
		return Pick{s.index(kept), round}, w
	}
}

// run walks through the samples from one up to another of the permuted segments, in windows of its own.
func (s *span) run(key, round uint64, run, from, to int64) Walk {
	all := s.permuted(key)
	var pieces []piece
	for _, p := range all[sort.Search(len(all), func(i int) bool { return all[i].end > from }):] {
		if p.start >= to {
			break
		}
		p.skip = max(from-p.start, 0)
		p.start, p.end = max(p.start, from)-from, min(p.end, to)-from
		if p.start < p.end {
			pieces = append(pieces, p)
		}
	}
	runKey := op.Derive(^key, uint64(from))
	w := &windows{span: s, pieces: pieces, keyOf: func(n int) uint64 { return op.Derive(runKey, uint64(n)) }, round: round, run: run, cutKey: key, drawKey: ^runKey}
	// Windows of like size, so that no run ends on one that mixes little.
	count := max((len(pieces)+windowSegments/2)/windowSegments, 1)
	if s.weights != nil && len(s.bounds)-1 <= windowSegments {
		count = 1
	}
	for n := range count + 1 {
		w.cuts = append(w.cuts, n*len(pieces)/count)
	}
	return w.at
}

func (s *span) permuted(key uint64) []piece {
	switch {
	case s.placed != nil && s.placedKey == key:
	case s.weights != nil:
		s.placed, s.placedKey = s.drawnPieces(key), key
	default:
		p := newPermutation(int64(len(s.bounds)-1), key).tabulated()
		s.placed, s.placedKey = s.pieces(func(place int) int { return int(p.at(int64(place))) }), key
	}
	return s.placed
}

// pieces lays whole segments end to end.
func (s *span) pieces(segmentAt func(place int) int) []piece {
	pieces := make([]piece, len(s.bounds)-1)
	var position int64
	for place := range pieces {
		n := segmentAt(place)
		size := s.bounds[n+1] - s.bounds[n]
		pieces[place] = piece{first: s.bounds[n], size: size, start: position, end: position + size}
		position += size
	}
	return pieces
}
