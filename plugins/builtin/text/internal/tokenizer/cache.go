package tokenizer

import (
	"bytes"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
)

const (
	cacheBits     = 16
	cacheSets     = 1 << cacheBits
	keySize       = 16
	inlineIDs     = 3
	longestCached = 255
	spillSize     = 2 << 20
)

// cache remembers the ids of recent words, in about 6 MiB.
type cache struct {
	sets *[cacheSets]set
	// What does not fit an entry goes here: long words, and the ids of words that have many.
	words []byte
	ids   []uint32
}

// set is one line of the processor's cache. The entry that was used last comes first.
type set [2]entry

type entry struct {
	key   key
	ids   [inlineIDs]uint32 // if there are more, the first is their place in cache.ids
	count uint32
}

// key has a word's length in its top byte. The rest is the word itself if that is shorter than
// keySize. Otherwise low is its hash, and an entry's high also has its place in cache.words.
type key struct{ low, high uint64 }

const lengthShift = 56

// keyMasks has, for each length, the bits of a key that hold the word.
var keyMasks = func() (masks [keySize]key) {
	for n := range masks {
		masks[n] = key{1<<(8*n) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return masks
}()

func shortKey(padded *[keySize]byte, n int) key {
	mask := &keyMasks[n%keySize]
	return key{binary.LittleEndian.Uint64(padded[:]) & mask.low, binary.LittleEndian.Uint64(padded[8:])&mask.high | uint64(n)<<lengthShift}
}

func keyOf(word []byte) key {
	if len(word) >= keySize {
		return key{xxhash.Sum64(word), uint64(len(word)) << lengthShift}
	}
	var padded [keySize]byte
	return shortKey(&padded, copy(padded[:], word))
}

func (c *cache) set(k key) *set {
	return &c.sets[(k.low*0x9e3779b97f4a7c15+k.high*0xc2b2ae3d27d4eb4f)>>(64-cacheBits)]
}

func (c *cache) holds(e *entry, k key, word []byte) bool {
	if len(word) < keySize {
		return e.key == k
	}
	return e.key.low == k.low && e.key.high>>lengthShift == uint64(len(word)) && bytes.HasPrefix(c.words[uint32(e.key.high):], word)
}

func (c *cache) find(k key, word []byte) ([]uint32, bool) {
	s := c.set(k)
	if c.holds(&s[1], k, word) {
		s[0], s[1] = s[1], s[0]
	} else if !c.holds(&s[0], k, word) {
		return nil, false
	}
	if s[0].count > inlineIDs {
		return c.ids[s[0].ids[0]:][:s[0].count], true
	}
	return s[0].ids[:s[0].count], true
}

func (c *cache) add(k key, word []byte, ids []uint32) {
	if len(c.words)+4*len(c.ids) > spillSize {
		clear(c.sets[:])
		c.words, c.ids = c.words[:0], c.ids[:0]
	}
	e := entry{key: k, count: uint32(len(ids))}
	if len(word) >= keySize {
		e.key.high |= uint64(len(c.words))
		c.words = append(c.words, word...)
	}
	if copy(e.ids[:], ids) < len(ids) {
		e.ids[0], c.ids = uint32(len(c.ids)), append(c.ids, ids...)
	}
	s := c.set(k)
	s[0], s[1] = e, s[0]
}
