// Package model holds the models of a tokenizer.json, which turn one word into ids.
package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
)

// Config is a model as the file has it.
type Config struct {
	Type         string
	Vocab        json.RawMessage
	Merges       json.RawMessage
	Dropout      float64
	UnkToken     *string `json:"unk_token"`
	UnkID        *uint32 `json:"unk_id"`
	Prefix       string  `json:"continuing_subword_prefix"`
	Suffix       string  `json:"end_of_word_suffix"`
	FuseUnk      bool    `json:"fuse_unk"`
	ByteFallback bool    `json:"byte_fallback"`
	IgnoreMerges bool    `json:"ignore_merges"`
	MaxChars     *int    `json:"max_input_chars_per_word"`
}

// Model is a vocabulary and a way to spell words with it. It is safe for concurrent use.
type Model struct {
	Vocab map[string]uint32
	// Size is the number of entries, which may repeat a token.
	Size int
	// Encode appends the ids of a word, which is valid UTF-8 and not empty.
	Encode func(s *Scratch, ids []uint32, word []byte) ([]uint32, error)
	// Joins, if set, has the only bytes after which a token can go on into a SpaceMark. A word may be
	// cut before any other SpaceMark without changing its ids.
	Joins *[256]bool

	prefix, suffix string // as in Config
}

// SpaceMark is how SentencePiece writes a space.
const SpaceMark = "▁"

// MaxID is the largest id that a token may have.
const MaxID = math.MaxInt32

// none stands for no id.
const none = math.MaxUint32

// Scratch is the memory in which one goroutine encodes.
type Scratch struct {
	text    []byte
	symbols []symbol
	queue   queue
	best    []path
}

var errNoUnknown = errors.New("the text has a part that the vocabulary lacks, and the vocabulary has no unknown token")

// New builds the model of c.
func New(c Config) (*Model, error) {
	switch kind := c.kind(); kind {
	case "Unigram":
		return newUnigram(c)
	case "BPE":
		return withVocab(c, newBPE)
	case "WordPiece":
		return withVocab(c, newWordPiece)
	case "WordLevel":
		return withVocab(c, newWordLevel)
	default:
		return nil, fmt.Errorf("the model %q is not supported", kind)
	}
}

// kind tells the type of an older file, which states none, by the keys that it has.
func (c *Config) kind() string {
	switch {
	case c.Type != "":
		return c.Type
	case c.Merges != nil:
		return "BPE"
	case c.MaxChars != nil:
		return "WordPiece"
	case len(c.Vocab) > 0 && c.Vocab[0] == '[':
		return "Unigram"
	}
	return "WordLevel"
}

func withVocab(c Config, finish func(Config, *Model) error) (*Model, error) {
	m := &Model{prefix: c.Prefix, suffix: c.Suffix}
	if err := json.Unmarshal(c.Vocab, &m.Vocab); err != nil {
		return nil, fmt.Errorf("the model's vocab is not a map of tokens to ids: %w", err)
	}
	for token, id := range m.Vocab {
		if id > MaxID {
			return nil, fmt.Errorf("the id of %.40q is past the limit of %d", token, MaxID)
		}
	}
	m.Size = len(m.Vocab)
	return m, finish(c, m)
}

// Spaced writes a token's marks for where words start or end as spaces.
func (m *Model) Spaced(token string) string {
	if word, ends := strings.CutSuffix(token, m.suffix); ends && m.suffix != "" {
		return word + " "
	}
	if rest, continues := strings.CutPrefix(token, m.prefix); continues {
		return rest
	}
	return " " + token
}

// Width is the number of bytes of a word that a token stands for.
func (m *Model) Width(token string) int {
	if len(token) == len("<0x00>") && strings.HasPrefix(token, "<0x") {
		return 1
	}
	return max(len(strings.TrimSuffix(strings.TrimPrefix(token, m.prefix), m.suffix)), 1)
}

// id returns the id of a token, or none.
func (m *Model) id(token *string) uint32 {
	if token != nil {
		if id, ok := m.Vocab[*token]; ok {
			return id
		}
	}
	return none
}

func appendUnknown(ids []uint32, unknown uint32) ([]uint32, error) {
	if unknown == none {
		return ids, errNoUnknown
	}
	return append(ids, unknown), nil
}

// byteTokens has the ids of <0x00> to <0xFF>. A nil one spells nothing.
type byteTokens []uint32

func (m *Model) byteTokens(wanted bool) (ids byteTokens) {
	for c := 0; wanted && c < 256; c++ {
		ids = append(ids, m.id(new(fmt.Sprintf("<0x%02X>", c))))
	}
	return ids
}

// spell appends a token for each byte of text, if all have one.
func (b byteTokens) spell(ids []uint32, text []byte) ([]uint32, bool) {
	before := len(ids)
	for _, c := range text {
		if b == nil || b[c] == none {
			return ids[:before], false
		}
		ids = append(ids, b[c])
	}
	return ids, true
}
