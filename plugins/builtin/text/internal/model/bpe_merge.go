package model

import "math"

// A merge has its rank, from 1, in its high half, and the id that it makes in its low half.
const noMerge = math.MaxUint64

func pairKey(left, right uint32) uint64 { return uint64(left)<<32 | uint64(right) }

func (b *bpe) mergeOf(left, right uint32) uint64 {
	if merge := b.merges.Get(pairKey(left, right)); merge != 0 {
		return merge
	}
	return noMerge
}

// shortWord is the most tokens for which searching all pairs beats keeping a queue.
const shortWord = 32

// merge applies the merge of the lowest rank, the leftmost of equals, until none is left. It returns
// how many ids remain.
func (b *bpe) merge(s *Scratch, ids []uint32) int {
	if len(ids) > shortWord {
		return b.mergeLong(s, ids)
	}
	var merges [shortWord]uint64 // of each id with the next
	for i := 1; i < len(ids); i++ {
		merges[i-1] = b.mergeOf(ids[i-1], ids[i])
	}
	for len(ids) > 1 {
		at, best := 0, uint64(noMerge)
		for i, merge := range merges[:len(ids)-1] {
			if merge < best {
				at, best = i, merge
			}
		}
		if best == noMerge {
			break
		}
		for i := at + 2; i < len(ids); i++ {
			ids[i-1], merges[i-1] = ids[i], merges[i]
		}
		ids[at], ids = uint32(best), ids[:len(ids)-1]
		if at > 0 {
			merges[at-1] = b.mergeOf(ids[at-1], ids[at])
		}
		if at+1 < len(ids) {
			merges[at] = b.mergeOf(ids[at], ids[at+1])
		}
	}
	return len(ids)
}

// symbol links a token to its neighbours, and has its merge with the next one.
type symbol struct {
	previous, next int32
	merge          uint64
}

func (b *bpe) mergeLong(s *Scratch, ids []uint32) int {
	const position = 1<<32 - 1
	s.symbols, s.queue = s.symbols[:0], s.queue[:0]
	end := int32(len(ids))
	update := func(at int32) {
		sym := &s.symbols[at]
		if sym.merge = noMerge; sym.next < end {
			sym.merge = b.mergeOf(ids[at], ids[sym.next])
		}
		if sym.merge != noMerge {
			s.queue.push(sym.merge&^position | uint64(at))
		}
	}
	for at := range end {
		s.symbols = append(s.symbols, symbol{previous: at - 1, next: at + 1})
		update(at)
	}
	for len(s.queue) > 0 {
		top := s.queue.pop()
		at := int32(top & position)
		left := &s.symbols[at]
		if left.merge&^position != top&^position { // One of the two has been merged since.
			continue
		}
		right := &s.symbols[left.next]
		ids[at], left.next, right.merge = uint32(left.merge), right.next, noMerge
		if left.next < end {
			s.symbols[left.next].previous = at
		}
		if update(at); left.previous >= 0 {
			update(left.previous)
		}
	}
	n := 0
	for at := int32(0); at < end; at = s.symbols[at].next {
		ids[n], n = ids[at], n+1
	}
	return n
}

// queue is a min-heap. container/heap would allocate for each element.
type queue []uint64

func (q *queue) push(x uint64) {
	*q = append(*q, x)
	h, i := *q, len(*q)-1
	for ; i > 0 && h[(i-1)/2] > x; i = (i - 1) / 2 {
		h[i] = h[(i-1)/2]
	}
	h[i] = x
}

func (q *queue) pop() uint64 {
	h, last := *q, len(*q)-1
	top, x, i := h[0], h[last], 0
	for child := 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && h[child+1] < h[child] {
			child++
		}
		if x <= h[child] {
			break
		}
		h[i] = h[child]
	}
	h[i], *q = x, h[:last]
	return top
}
