package split

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/chars"
)

// scanner has a matcher for each well-known pattern. A regular expression is far slower.
type scanner struct{ *chars.Table }

// kinds are the classes that patterns tell apart. A character has at most one, and a symbol none.
const kinds = chars.Letter | chars.Number | chars.Space

func (s scanner) pattern(regex string) (matcher, bool) {
	const (
		suffixes = `'s|'t|'re|'ve|'m|'ll|'d`
		words    = `(?i:` + suffixes + `)|[^\r\n\p{L}\p{N}]?\p{L}+|`
		others   = `| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
		clip     = suffixes + `|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+`

		head, tail = `[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`, `[\p{Ll}\p{Lm}\p{Lo}\p{M}]`
		contracted = `(?i:` + suffixes + `)?`
		slashed    = `| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	)
	switch regex {
	case head + `*` + tail + `+` + contracted + `|` + head + `+` + tail + `*` + contracted + `|\p{N}{1,3}` + slashed:
		return s.o200k(true, 3), true
	case head + `*` + tail + `+|` + head + `+` + tail + `*|\p{N}` + slashed:
		return s.o200k(false, 1), true
	case suffixes + `| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`:
		return s.gpt2, true
	case words + `\p{N}{1,3}` + others:
		return s.llama3(3), true
	case words + `\p{N}` + others:
		return s.llama3(1), true
	case clip:
		return s.clip, true
	case `<\|startoftext\|>|<\|endoftext\|>|` + clip:
		return firstOf(literal("<|startoftext|>"), literal("<|endoftext|>"), s.clip), true
	}
	return nil, false
}

func firstOf(choices ...matcher) matcher {
	return func(text []byte, at int) int {
		for _, match := range choices {
			if end := match(text, at); end > at {
				return end
			}
		}
		return at
	}
}

// contraction returns the end of 's, 'll and the like, whose apostrophe is text[at], or else at.
func contraction(text []byte, at int, anyCase bool) int {
	var next [2]byte
	copy(next[:], text[at+1:])
	if anyCase {
		if string(next[:]) == "ſ" { // The long s folds to s.
			return at + 3
		}
		next[0], next[1] = next[0]|0x20, next[1]|0x20
	}
	switch next[0] {
	case 's', 't', 'm', 'd':
		return at + 2
	}
	switch string(next[:]) {
	case "re", "ve", "ll":
		return at + 3
	}
	return at
}

// spaces matches \s+(?!\S)|\s+, which leaves the last of several spaces to the word after them.
func (s scanner) spaces(text []byte, at int) int {
	end := s.Skip(text, at, chars.Space, chars.Space)
	if _, size := utf8.DecodeLastRune(text[:end]); end < len(text) && end-size > at {
		return end - size
	}
	return end
}

func (s scanner) gpt2(text []byte, at int) int {
	from := at
	if text[at] == ' ' && at+1 < len(text) {
		from++
	} else if text[at] == '\'' {
		if end := contraction(text, at, false); end > at {
			return end
		}
	}
	if end := s.letters(text, from); end > from {
		return end
	}
	class, size := s.At(text, from)
	if class&chars.Space != 0 {
		return s.spaces(text, at)
	}
	return s.Skip(text, from+size, kinds, class&kinds)
}

func (s scanner) llama3(digits int) matcher {
	return func(text []byte, at int) int {
		if text[at] == '\'' {
			if end := contraction(text, at, true); end > at {
				return end
			}
		}
		class, size := s.At(text, at)
		if class&chars.Number != 0 {
			return s.numbers(text, at, digits)
		}
		if !isNewline(text[at]) {
			if end := s.letters(text, at+size); end > at+size || class&chars.Letter != 0 {
				return end
			}
		}
		return s.symbolsOrSpaces(text, at, false)
	}
}

// symbolsOrSpaces matches what is left after words and numbers. Symbols take the newlines after them, and in some patterns slashes.
func (s scanner) symbolsOrSpaces(text []byte, at int, slashes bool) int {
	from := at
	if text[at] == ' ' {
		from++
	}
	if end := s.Skip(text, from, kinds, 0); end > from {
		for end < len(text) && (isNewline(text[end]) || slashes && text[end] == '/') {
			end++
		}
		return end
	}
	if last := bytes.LastIndexAny(text[at:s.Skip(text, at, chars.Space, chars.Space)], "\r\n"); last >= 0 {
		return at + last + 1
	}
	return s.spaces(text, at)
}

func isNewline(c byte) bool { return c == '\r' || c == '\n' }

func (s scanner) numbers(text []byte, at, most int) int {
	for ; most > 0 && at < len(text); most-- {
		class, size := s.At(text, at)
		if class&chars.Number == 0 {
			break
		}
		at += size
	}
	return at
}

func (s scanner) clip(text []byte, at int) int {
	if text[at] == '\'' {
		if end := contraction(text, at, false); end > at {
			return end
		}
	}
	switch class, size := s.At(text, at); class & kinds {
	case chars.Space:
		return at
	case chars.Number:
		return at + size
	default:
		return s.Skip(text, at+size, kinds, class&kinds)
	}
}

func (s scanner) bert(text []byte, at int) int {
	if class, size := s.At(text, at); class&chars.Punctuation != 0 {
		return at + size
	}
	return s.Skip(text, at, chars.Space|chars.Punctuation, 0)
}

func (s scanner) wordOrSymbols(text []byte, at int) int {
	class, _ := s.At(text, at)
	return s.Skip(text, at, chars.Space|chars.Word, class&chars.Word)
}

func (s scanner) nonSpace(text []byte, at int) int { return s.Skip(text, at, chars.Space, 0) }

func (s scanner) one(want chars.Class) matcher {
	return func(text []byte, at int) int {
		if class, size := s.At(text, at); class&want != 0 {
			return at + size
		}
		return at
	}
}

// letters matches \p{L}*. It takes ASCII eight bytes at a time, so that a word's length costs no
// mispredicted branch.
func (s scanner) letters(text []byte, at int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for at+8 <= len(text) {
		x := binary.LittleEndian.Uint64(text[at:])
		lower := (x | 0x20*ones) &^ highs
		others := (x | ^(lower + (0x80-'a')*ones) | (lower + (0x7f-'z')*ones)) & highs
		if at += bits.TrailingZeros64(others) / 8; others == 0 {
			continue
		}
		if text[at] < utf8.RuneSelf {
			return at
		}
		break
	}
	return s.Skip(text, at, chars.Letter, chars.Letter)
}
