// Package split holds the pre-tokenizers of a tokenizer.json, which cut text into words.
package split

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/chars"
)

// Config is a pre-tokenizer as the file has it.
type Config struct {
	Type           string
	Pretokenizers  []Config
	Pattern        struct{ String, Regex string }
	Behavior       string
	Invert         bool
	Delimiter      string
	Replacement    string
	Split          *bool
	PrependScheme  string `json:"prepend_scheme"`
	AddPrefixSpace *bool  `json:"add_prefix_space"`
	UseRegex       *bool  `json:"use_regex"`
	Individual     bool   `json:"individual_digits"`
}

// Sink takes a piece of valid UTF-8, which is never empty, and says if it wants more. First says
// that the piece starts the whole text.
type Sink func(piece []byte, first bool) (more bool)

// stage makes one goroutine's Sink, which cuts or rewrites pieces and hands them on. One that fails says so, and wants no more.
type stage func(next Sink, fail func(error)) Sink

// Splitter is a sequence of stages. The zero Splitter leaves a text whole.
type Splitter struct {
	stages []stage
	// ByteLevel says that the model must be given each byte of a word as a character.
	ByteLevel bool
	// NeedsStart says that a stage treats the start of the text differently.
	NeedsStart bool
}

// To returns a Sink, for one goroutine, that gives a text's words to words.
func (s *Splitter) To(words Sink, fail func(error)) Sink {
	for _, stage := range slices.Backward(s.stages) {
		words = stage(words, fail)
	}
	return words
}

// Add appends the stages of c.
func (s *Splitter) Add(c Config) error {
	if s.ByteLevel {
		return fmt.Errorf("the pre-tokenizer %q after ByteLevel is not supported", c.Type)
	}
	t := scanner{chars.Load()}
	switch c.Type {
	case "Sequence":
		for _, part := range c.Pretokenizers {
			if err := s.Add(part); err != nil {
				return err
			}
		}
	case "ByteLevel":
		if s.ByteLevel = true; unlessFalse(c.AddPrefixSpace) {
			s.stages = append(s.stages, respace(" ", "always"))
		}
		if unlessFalse(c.UseRegex) {
			s.stages = append(s.stages, tiles(t.gpt2))
		}
	case "Metaspace":
		return s.addMetaspace(c)
	case "BertPreTokenizer":
		return s.cut(t.bert, "Removed", true)
	case "Whitespace":
		return s.cut(t.wordOrSymbols, "Removed", true)
	case "WhitespaceSplit":
		return s.cut(t.nonSpace, "Removed", true)
	case "Punctuation":
		return s.cut(t.one(chars.Punctuation), cmp.Or(c.Behavior, "Isolated"), false)
	case "Digits":
		if c.Individual {
			return s.cut(t.one(chars.Numeric), "Isolated", false)
		}
		return s.cut(t.one(chars.Numeric), "Contiguous", false)
	case "CharDelimiterSplit":
		return s.cut(literal(c.Delimiter), "Removed", false)
	case "Split":
		match, ok := t.pattern(c.Pattern.Regex)
		if c.Pattern.String != "" {
			match = literal(c.Pattern.String)
		} else if !ok {
			return s.cutByRegex(c.Pattern.Regex, c.Behavior, c.Invert)
		}
		return s.cut(match, c.Behavior, c.Invert)
	default:
		return fmt.Errorf("the pre-tokenizer %q is not supported", c.Type)
	}
	return nil
}

func unlessFalse(setting *bool) bool { return setting == nil || *setting }

func (s *Splitter) addMetaspace(c Config) error {
	scheme := cmp.Or(c.PrependScheme, "always")
	if !unlessFalse(c.AddPrefixSpace) {
		scheme = "never"
	}
	if utf8.RuneCountInString(c.Replacement) != 1 || !slices.Contains([]string{"always", "first", "never"}, scheme) {
		return fmt.Errorf("the Metaspace pre-tokenizer with replacement %q and prepend_scheme %q is not supported", c.Replacement, scheme)
	}
	s.stages, s.NeedsStart = append(s.stages, respace(c.Replacement, scheme)), s.NeedsStart || scheme == "first"
	if unlessFalse(c.Split) {
		s.CutBefore(c.Replacement, &[256]bool{})
	}
	return nil
}

// CutBefore adds a stage that starts a piece at each mark, unless the byte before it is one of joins.
func (s *Splitter) CutBefore(mark string, joins *[256]bool) {
	s.stages = append(s.stages, tiles(func(text []byte, at int) int {
		for at++; at+len(mark) <= len(text); at++ {
			if text[at] == mark[0] && string(text[at:at+len(mark)]) == mark && !joins[text[at-1]] {
				return at
			}
		}
		return len(text)
	}))
}

// respace writes each space as mark, and starts the pieces that the scheme names with one.
func respace(mark, scheme string) stage {
	always, atStart := scheme == "always", scheme == "first"
	return func(next Sink, _ func(error)) Sink {
		var out []byte
		return func(piece []byte, first bool) bool {
			out = out[:0]
			if (always || atStart && first) && piece[0] != ' ' && !bytes.HasPrefix(piece, []byte(mark)) {
				out = append(out, mark...)
			}
			for _, c := range piece {
				if c == ' ' {
					out = append(out, mark...)
				} else {
					out = append(out, c)
				}
			}
			return next(out, first)
		}
	}
}
