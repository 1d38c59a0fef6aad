package normalize

import (
	"bytes"
	"encoding/binary"
	"errors"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// charsmap is SentencePiece's table of replacements: a double-array trie whose leaves are offsets of
// strings that end in a zero byte.
type charsmap struct {
	units, replacements []byte
	// kept marks the ASCII characters that stand for themselves before another one.
	kept [256]bool
}

func precompiled(data []byte) (pass, error) {
	damaged := errors.New("the Precompiled normalizer's charsmap is damaged")
	if len(data) < 8 {
		return nil, damaged
	}
	size, data := int(binary.LittleEndian.Uint32(data)&^3), data[4:]
	if size == 0 || size > len(data) || !utf8.Valid(data[size:]) {
		return nil, damaged
	}
	m := &charsmap{units: data[:size], replacements: data[size:]}
	for c := range byte(utf8.RuneSelf) {
		_, replaced := m.find([]byte{c})
		m.kept[c] = !replaced && c != '\r'
	}
	return m.apply, nil
}

// apply works as the library does, which is not how SentencePiece does: a short grapheme cluster is
// replaced whole by the entry of its shortest prefix, and any other character by character.
func (m *charsmap) apply(dst, src []byte) []byte {
	const shortCluster = 5
	for len(src) > 0 {
		n := 0
		for n+1 < len(src) && m.kept[src[n]] && src[n+1] < utf8.RuneSelf {
			n++
		}
		dst = append(dst, src[:n]...)
		var cluster []byte
		if cluster, src, _, _ = uniseg.FirstGraphemeCluster(src[n:], -1); len(cluster) <= shortCluster {
			if replacement, ok := m.find(cluster); ok {
				dst = append(dst, replacement...)
				continue
			}
		}
		for len(cluster) > 0 {
			_, size := utf8.DecodeRune(cluster)
			replacement, ok := m.find(cluster[:size])
			if !ok {
				replacement = cluster[:size]
			}
			dst, cluster = append(dst, replacement...), cluster[size:]
		}
	}
	return dst
}

func (m *charsmap) unit(i uint32) uint32 {
	if at := 4 * int(i); at < len(m.units) {
		return binary.LittleEndian.Uint32(m.units[at:])
	}
	return 0
}

// find returns the replacement of the shortest prefix of key that has one.
func (m *charsmap) find(key []byte) ([]byte, bool) {
	const isLeaf, hasLeaf, wideOffset = 1 << 31, 1 << 8, 1 << 9
	offset := func(unit uint32) uint32 { return unit >> 10 << (unit & wideOffset >> 6) }
	at := offset(m.unit(0))
	for _, c := range key {
		at ^= uint32(c)
		unit := m.unit(at)
		if c == 0 || unit&(isLeaf|0xff) != uint32(c) {
			break
		}
		if at ^= offset(unit); unit&hasLeaf != 0 {
			start := int(m.unit(at) &^ isLeaf)
			if start >= len(m.replacements) || !utf8.RuneStart(m.replacements[start]) {
				break
			}
			replacement, _, _ := bytes.Cut(m.replacements[start:], []byte{0})
			return replacement, true
		}
	}
	return nil, false
}
