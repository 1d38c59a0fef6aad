package split

import (
	"sync"
	"unicode/utf8"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/chars"
)

// To o200k and Tekken a word is a head of capitals and a tail of small letters. Marks and letters with no case fit in both.
const (
	inHead = 1 << iota
	inTail
)

type caseTable [utf8.MaxRune + 1]uint8

var loadCases = sync.OnceValue(func() *caseTable {
	const both = inHead | inTail
	t := new(caseTable)
	for name, parts := range map[string]uint8{
		"Lu": inHead, "Lt": inHead, "Ll": inTail, "Lm": both, "Lo": both, "Mn": both, "Mc": both, "Me": both,
	} {
		for _, span := range chars.Properties()[name] {
			for r := span[0]; r <= span[1]; r++ {
				t[r] = parts
			}
		}
	}
	return t
})

func (t *caseTable) at(text []byte, i int) (parts uint8, size int) {
	switch {
	case i == len(text):
		return 0, 0
	case text[i] < utf8.RuneSelf:
		return t[text[i]], 1
	}
	r, size := utf8.DecodeRune(text[i:])
	return t[r], size
}

// word returns where the longest word with a tail ends, and where the head ends. Each is from if there is none.
func (t *caseTable) word(text []byte, from int) (end, head int) {
	end, head = from, from
	parts, size := t.at(text, head)
	for ; parts&inHead != 0; parts, size = t.at(text, head) {
		head += size
		if parts&inTail != 0 {
			end = head
		}
	}
	for at := head; parts&inTail != 0; parts, size = t.at(text, at) {
		at += size
		end = at
	}
	return end, head
}

// o200k also serves Tekken, which has no contractions and takes digits singly.
func (s scanner) o200k(contractions bool, digits int) matcher {
	cases := loadCases()
	return func(text []byte, at int) int {
		class, size := s.At(text, at)
		if class&chars.Number != 0 {
			return s.numbers(text, at, digits)
		}
		from := at
		if class&chars.Letter == 0 && !isNewline(text[at]) {
			from += size
		}
		end, head := cases.word(text, from)
		if end == from {
			if parts, _ := cases.at(text, at); parts&inTail != 0 { // A mark, which is a tail by itself.
				end = at + size
			} else if end = head; end == from {
				return s.symbolsOrSpaces(text, at, true)
			}
		}
		if contractions && end < len(text) && text[end] == '\'' {
			return contraction(text, end, true)
		}
		return end
	}
}
