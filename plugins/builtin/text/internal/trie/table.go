package trie

import "math/bits"

// Table maps integers to integers other than 0. It is several times faster than a Go map, because
// its hash is one multiplication and it never deletes.
type Table struct {
	slots []slot
	shift uint
	used  int
}

type slot struct{ key, value uint64 }

// NewTable returns a table that takes n keys before it grows.
func NewTable(n int) Table {
	width := bits.Len(uint(2*n + 1))
	return Table{slots: make([]slot, 1<<width), shift: uint(64 - width)}
}

func (t *Table) find(key uint64) *slot {
	for i := key * 0x9e3779b97f4a7c15 >> (t.shift & 63); ; i++ {
		if s := &t.slots[i&uint64(len(t.slots)-1)]; s.key == key || s.value == 0 {
			return s
		}
	}
}

// Get returns the key's value, or 0.
func (t *Table) Get(key uint64) uint64 { return t.find(key).value }

// Set adds or replaces a key's value.
func (t *Table) Set(key, value uint64) {
	if 2*t.used >= len(t.slots) {
		old := t.slots
		*t = NewTable(t.used)
		for _, s := range old {
			if s.value != 0 {
				t.Set(s.key, s.value)
			}
		}
	}
	s := t.find(key)
	if s.value == 0 {
		t.used++
	}
	*s = slot{key, value}
}
