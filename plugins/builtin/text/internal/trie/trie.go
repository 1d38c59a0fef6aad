// Package trie finds which of many strings a text starts with.
package trie

// Node is a prefix of some of the strings. The zero Node is the prefix of none.
type Node uint32

// Root is the empty prefix.
const Root Node = 1

// Trie maps strings to ids. Once built, it is safe for concurrent use.
type Trie struct {
	// An edge's value has the next node in its high half and that node's id, plus 1, in its low half.
	edges Table
	last  Node
}

// New returns an empty trie.
func New() *Trie { return &Trie{edges: NewTable(1), last: Root} }

// Add gives a string its id, in place of any that it had. The empty string is never found.
func (t *Trie) Add(s string, id uint32) {
	at := Root
	for i := range len(s) {
		key := uint64(at)<<8 | uint64(s[i])
		edge := t.edges.Get(key)
		if edge == 0 {
			t.last++
			edge = uint64(t.last) << 32
		}
		if at = Node(edge >> 32); i == len(s)-1 {
			edge = uint64(at)<<32 | uint64(id+1)
		}
		t.edges.Set(key, edge)
	}
}

// Next extends a prefix by one byte, and says if that makes it a whole string.
func (t *Trie) Next(from Node, c byte) (to Node, id uint32, whole bool) {
	edge := t.edges.Get(uint64(from)<<8 | uint64(c))
	return Node(edge >> 32), uint32(edge) - 1, uint32(edge) != 0
}

// Longest finds the most bytes of text that extend a prefix to a whole string, which may be none.
func (t *Trie) Longest(from Node, text []byte) (id uint32, size int) {
	for i := 0; i < len(text) && from != 0; i++ {
		next, found, whole := t.Next(from, text[i])
		if from = next; whole {
			id, size = found, i+1
		}
	}
	return id, size
}
