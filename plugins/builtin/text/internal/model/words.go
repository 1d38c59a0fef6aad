package model

import (
	"unicode/utf8"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/trie"
)

func newWordLevel(c Config, m *Model) error {
	unknown := m.id(c.UnkToken)
	m.Encode = func(_ *Scratch, ids []uint32, word []byte) ([]uint32, error) {
		if id, ok := m.Vocab[string(word)]; ok {
			return append(ids, id), nil
		}
		return appendUnknown(ids, unknown)
	}
	return nil
}

func newWordPiece(c Config, m *Model) error {
	pieces, unknown, maxChars := trie.New(), m.id(c.UnkToken), 100
	if c.MaxChars != nil {
		maxChars = *c.MaxChars
	}
	for token, id := range m.Vocab {
		pieces.Add(token, id)
	}
	continuation := trie.Root
	for i := range len(c.Prefix) {
		continuation, _, _ = pieces.Next(continuation, c.Prefix[i])
	}
	m.Encode = func(_ *Scratch, ids []uint32, word []byte) ([]uint32, error) {
		if len(word) > maxChars && utf8.RuneCount(word) > maxChars {
			return appendUnknown(ids, unknown)
		}
		before := len(ids)
		for from := trie.Root; len(word) > 0; from = continuation {
			id, size := pieces.Longest(from, word)
			if size == 0 {
				return appendUnknown(ids[:before], unknown)
			}
			ids, word = append(ids, id), word[size:]
		}
		return ids, nil
	}
	return nil
}
