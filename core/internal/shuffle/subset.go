package shuffle

import (
	"math/bits"
	"sort"
)

// Subset is a rising list of indexes, kept in two bits for each index of the dataset.
type Subset struct {
	words  []uint64
	before []int64 // how many members lie in earlier words
	count  int64
}

// Add appends an index that is larger than all before it.
func (s *Subset) Add(index int64) {
	for int64(len(s.words)) <= index/64 {
		s.words, s.before = append(s.words, 0), append(s.before, s.count)
	}
	s.words[index/64] |= 1 << (index % 64)
	s.count++
}

// Len is the number of members.
func (s *Subset) Len() int64 { return s.count }

// Has reports whether an index is a member.
func (s *Subset) Has(index int64) bool {
	return index/64 < int64(len(s.words)) && s.words[index/64]&(1<<(index%64)) != 0
}

// at returns the member with i members before it.
func (s *Subset) at(i int64) int64 {
	w := sort.Search(len(s.before), func(w int) bool { return s.before[w] > i }) - 1
	word := s.words[w]
	for range i - s.before[w] {
		word &= word - 1
	}
	return int64(w*64 + bits.TrailingZeros64(word))
}

// rank is the number of members below index.
func (s *Subset) rank(index int64) int64 {
	if index/64 >= int64(len(s.words)) {
		return s.count
	}
	return s.before[index/64] + int64(bits.OnesCount64(s.words[index/64]&(1<<(index%64)-1)))
}
