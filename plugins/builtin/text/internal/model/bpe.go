package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/trie"
)

// bpe starts from a word's characters, and merges neighbours in the order of a list.
type bpe struct {
	Config
	vocab map[string]uint32
	// characters maps a rune to its id plus 1. merges maps two ids to a merge.
	characters, merges trie.Table
	unknown            uint32
	bytes              byteTokens
}

func newBPE(c Config, m *Model) error {
	if c.Dropout != 0 {
		return errors.New("the BPE model's dropout is not supported; set it to null")
	}
	pairs, err := parseMerges(c.Merges)
	if err != nil {
		return err
	}
	c.Vocab, c.Merges = nil, nil
	b := &bpe{
		Config: c, vocab: m.Vocab, characters: trie.NewTable(256), merges: trie.NewTable(len(pairs)),
		unknown: m.id(c.UnkToken), bytes: m.byteTokens(c.ByteFallback),
	}
	for token, id := range m.Vocab {
		if r, size := utf8.DecodeRuneInString(token); size > 0 && size == len(token) {
			b.characters.Set(uint64(r), uint64(id)+1)
		}
	}
	for rank, pair := range pairs {
		joined := pair[0] + pair[1][min(len(c.Prefix), len(pair[1])):]
		left, right, both := m.id(&pair[0]), m.id(&pair[1]), m.id(&joined)
		if left == none || right == none || both == none {
			return fmt.Errorf("the model merges %.40q and %.40q, but its vocab lacks one of them or the result", pair[0], pair[1])
		}
		b.merges.Set(pairKey(left, right), uint64(rank+1)<<32|uint64(both))
	}
	m.Encode, m.Joins = b.encode, b.joins(pairs)
	return nil
}

// parseMerges reads both forms: ["a", "b"], and the older "a b".
func parseMerges(raw json.RawMessage) ([][2]string, error) {
	var pairs [][2]string
	if bytes.HasPrefix(bytes.TrimSpace(bytes.TrimPrefix(raw, []byte("["))), []byte("[")) {
		if err := json.Unmarshal(raw, &pairs); err != nil {
			return nil, fmt.Errorf("the model's merges are not a list of pairs: %w", err)
		}
		return pairs, nil
	}
	var lines []string
	if err := json.Unmarshal(raw, &lines); err != nil {
		return nil, fmt.Errorf("the model's merges are not a list of pairs: %w", err)
	}
	for _, line := range lines {
		if strings.HasPrefix(line, "#version") {
			continue
		}
		left, right, ok := strings.Cut(line, " ")
		if !ok || strings.Contains(right, " ") {
			return nil, fmt.Errorf("the model's merge %.40q is not two tokens", line)
		}
		pairs = append(pairs, [2]string{left, right})
	}
	return pairs, nil
}

// joins works out Model.Joins. It lets a Llama-style model, to which a whole text is one word, use
// the word cache.
func (b *bpe) joins(pairs [][2]string) *[256]bool {
	if _, ok := b.vocab[SpaceMark]; !ok || b.Prefix != "" || b.Suffix != "" || b.IgnoreMerges {
		return nil
	}
	joins := new([256]bool)
	for _, pair := range pairs {
		for _, part := range pair {
			// Such a token does not spell the text that it stands for.
			if id := b.vocab[part]; part == "" || id == b.unknown || part[0] == '<' && slices.Contains(b.bytes, id) {
				return nil
			}
		}
		if strings.HasPrefix(pair[1], SpaceMark) {
			joins[pair[0][len(pair[0])-1]] = true
		}
	}
	return joins
}

func (b *bpe) encode(s *Scratch, ids []uint32, word []byte) ([]uint32, error) {
	if b.IgnoreMerges {
		if id, ok := b.vocab[string(word)]; ok {
			return append(ids, id), nil
		}
	}
	before := len(ids)
	ids, err := b.spell(s, ids, word)
	if err != nil {
		return ids, err
	}
	return ids[:before+b.merge(s, ids[before:])], nil
}

// spell appends a token for each character. As in the library, an unknown token waits for the next
// character that the vocabulary has, and with no unknown token a strange character is left out.
func (b *bpe) spell(s *Scratch, ids []uint32, word []byte) ([]uint32, error) {
	waiting := false
	for at := 0; at < len(word); {
		r, size := utf8.DecodeRune(word[at:])
		text, id := word[at:at+size], uint32(b.characters.Get(uint64(r)))-1
		if b.Prefix != "" || b.Suffix != "" {
			text, id = b.affixed(s, text, at > 0, at+size == len(word))
		}
		at += size
		if id != none {
			if waiting {
				ids = append(ids, b.unknown)
			}
			ids, waiting = append(ids, id), false
			continue
		}
		var spelled bool
		if ids, spelled = b.bytes.spell(ids, text); spelled || b.UnkToken == nil {
			continue
		}
		if b.unknown == none {
			return ids, errNoUnknown
		}
		if waiting && !b.FuseUnk {
			ids = append(ids, b.unknown)
		}
		waiting = true
	}
	if waiting {
		ids = append(ids, b.unknown)
	}
	return ids, nil
}

func (b *bpe) affixed(s *Scratch, character []byte, continues, ends bool) ([]byte, uint32) {
	if s.text = s.text[:0]; continues {
		s.text = append(s.text, b.Prefix...)
	}
	if s.text = append(s.text, character...); ends {
		s.text = append(s.text, b.Suffix...)
	}
	if id, ok := b.vocab[string(s.text)]; ok {
		return s.text, id
	}
	return s.text, none
}
