package normalize

import (
	"unicode/utf8"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/chars"
)

func bert(t *chars.Table, c Config) []pass {
	passes := []pass{eachRune(func(dst []byte, r rune) []byte {
		switch {
		case c.CleanText && t.Is(r, chars.Control):
			return dst
		case c.CleanText && t.Is(r, chars.Space):
			return append(dst, ' ')
		case c.Chinese && isIdeograph(r):
			return append(utf8.AppendRune(append(dst, ' '), r), ' ')
		}
		return utf8.AppendRune(dst, r)
	})}
	stripAccents := c.Lowercase
	if c.StripAccents != nil {
		stripAccents = *c.StripAccents
	}
	if stripAccents {
		passes = append(passes, normalForm(t, "NFD"), without(t, chars.Nonspacing))
	}
	if c.Lowercase {
		passes = append(passes, lowercase(t))
	}
	return passes
}

// isIdeograph follows the library, which starts extension E at 2B920 where Unicode has 2B820.
func isIdeograph(r rune) bool {
	for _, block := range [...][2]rune{
		{0x3400, 0x4DBF}, {0x4E00, 0x9FFF}, {0xF900, 0xFAFF}, {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F},
	} {
		if r <= block[1] {
			return r >= block[0]
		}
	}
	return false
}
