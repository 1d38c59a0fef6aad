package tokenizer

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/chars"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/normalize"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/split"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/trie"
)

// AddedToken is a string that has its id whatever the model would make of it.
type AddedToken struct {
	Content                    string
	SingleWord                 bool `json:"single_word"`
	LStrip, RStrip, Normalized bool
	id                         uint32
}

type addedTokens struct {
	tokens []AddedToken
	trie   *trie.Trie // of indexes into tokens
	starts [256]bool
	firsts []byte // the bytes that starts marks
}

// addTokens numbers new tokens from the vocabulary's end. The library too ignores the stated ids.
func (t *Tokenizer) addTokens(tokens []AddedToken) error {
	t.addedIDs = map[string]uint32{}
	next := uint32(t.model.Size)
	for _, token := range tokens {
		if token.Content == "" {
			continue
		}
		var known bool
		if token.id, known = t.ID(token.Content); !known {
			token.id, next = next, next+1
		}
		t.addedIDs[token.Content], t.LargestID = token.id, max(t.LargestID, token.id)
		if !token.Normalized {
			t.raw.add(token.Content, token)
			continue
		}
		normal, err := t.normalizer.Apply(new(normalize.Buffers), []byte(token.Content))
		if err != nil || len(normal) == 0 {
			return fmt.Errorf("the added token %.40q has no normal form", token.Content)
		}
		t.normal.add(string(normal), token)
	}
	return nil
}

func (a *addedTokens) add(text string, token AddedToken) {
	if a.trie == nil {
		a.trie = trie.New()
	}
	a.trie.Add(text, uint32(len(a.tokens)))
	a.tokens, a.starts[text[0]] = append(a.tokens, token), true
	if !slices.Contains(a.firsts, text[0]) {
		a.firsts = append(a.firsts, text[0])
	}
}

// candidate returns the first place, from at on, where a token may start, or the text's end.
func (a *addedTokens) candidate(text []byte, at int) int {
	switch len(a.firsts) {
	case 0:
	case 1:
		if i := bytes.IndexByte(text[at:], a.firsts[0]); i >= 0 {
			return at + i
		}
	default:
		for ; at < len(text); at++ {
			if a.starts[text[at]] {
				return at
			}
		}
	}
	return len(text)
}

// extract appends the ids of the leftmost, longest tokens in text, and gives rest what is between them.
func (e *Encoder) extract(a *addedTokens, text []byte, first bool, rest split.Sink) bool {
	done := 0
	for at := a.candidate(text, 0); at < len(text); at = a.candidate(text, at) {
		i, size := a.trie.Longest(trie.Root, text[at:])
		token, start := &a.tokens[i], at
		if at += max(size, 1); size == 0 || token.SingleWord && touchesWord(text, start, at) {
			continue
		}
		if token.LStrip && start > done {
			start = done + len(chars.TrimRight(text[done:start]))
		}
		if start > done && !rest(text[done:start], first && done == 0) {
			return false
		}
		if e.ids, done = append(e.ids, token.id), at; token.RStrip {
			done = len(text) - len(chars.TrimLeft(text[at:]))
		}
		if e.tracking && a == &e.t.raw {
			e.found = append(e.found, foundToken{len(e.ids) - 1, start, done})
		}
	}
	return done == len(text) || rest(text[done:], first && done == 0)
}

func touchesWord(text []byte, start, end int) bool {
	before, _ := utf8.DecodeLastRune(text[:start])
	after, _ := utf8.DecodeRune(text[end:])
	return chars.Load().Is(before, chars.Word) || chars.Load().Is(after, chars.Word)
}

// TokenStart returns the start of the added token of text that has offset inside it, or else offset.
func (t *Tokenizer) TokenStart(text []byte, offset int) int {
	const longest = 64
	for start := max(offset-longest, 0); start < offset; start++ {
		for _, a := range []*addedTokens{&t.raw, &t.normal} {
			if !a.starts[text[start]] {
				continue
			}
			if _, size := a.trie.Longest(trie.Root, text[start:]); start+size > offset {
				return start
			}
		}
	}
	for offset < len(text) && !utf8.RuneStart(text[offset]) {
		offset--
	}
	return offset
}
