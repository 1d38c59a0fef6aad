package split

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// runeSet holds ranges that include both ends, in rising order and with gaps between them.
type runeSet [][2]rune

func only(r rune) runeSet { return runeSet{{r, r}} }

func (s runeSet) isOne() bool { return len(s) == 1 && s[0][0] == s[0][1] }

func (s runeSet) isASCII() bool { return len(s) == 0 || s[len(s)-1][1] < utf8.RuneSelf }

func (s runeSet) folded() runeSet {
	var others runeSet
	for _, span := range s {
		for r := span[0]; r <= span[1]; r++ {
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				others = append(others, [2]rune{other, other})
			}
		}
	}
	return s.or(others)
}

func (s runeSet) or(other runeSet) (union runeSet) {
	all := slices.Concat(s, other)
	slices.SortFunc(all, func(a, b [2]rune) int { return cmp.Compare(a[0], b[0]) })
	for _, span := range all {
		if last := len(union) - 1; last >= 0 && span[0] <= union[last][1]+1 {
			union[last][1] = max(union[last][1], span[1])
		} else {
			union = append(union, span)
		}
	}
	return union
}

func (s runeSet) not() (rest runeSet) {
	var from rune
	for _, span := range s {
		if span[0] > from {
			rest = append(rest, [2]rune{from, span[0] - 1})
		}
		from = span[1] + 1
	}
	if from <= unicode.MaxRune {
		rest = append(rest, [2]rune{from, unicode.MaxRune})
	}
	return rest
}

func (s runeSet) pattern() string {
	if len(s) == 0 {
		return "(?!)"
	}
	var text strings.Builder
	for _, span := range s {
		fmt.Fprintf(&text, `\x{%x}-\x{%x}`, span[0], span[1])
	}
	return "[" + text.String() + "]"
}
