package normalize

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/chars"
)

// form is a Unicode normal form. Package norm supplies the data but cannot do the work: it breaks
// up a run of more than 30 marks, and it changes characters that the library does not know yet.
type form struct {
	*chars.Table
	whole, decomposed norm.Form
}

// unit is a character and its combining class.
type unit struct {
	r     rune
	class uint8
}

func normalForm(t *chars.Table, name string) pass {
	f := form{t, map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}[name], norm.NFD}
	if strings.Contains(name, "K") {
		f.decomposed = norm.NFKD
	}
	return f.apply
}

func (f form) apply(dst, src []byte) []byte {
	var room [64]unit
	for len(src) > 0 {
		// Nothing combines with an ASCII character that follows it, so a stretch may end before one.
		start := 0
		for start < len(src) && src[start] < utf8.RuneSelf {
			start++
		}
		end := start
		for end < len(src) && src[end] >= utf8.RuneSelf {
			end++
		}
		if start = max(start-1, 0); f.whole.QuickSpan(src[start:end]) == end-start {
			dst, src = append(dst, src[:end]...), src[end:]
			continue
		}
		units := reorder(f.decompose(room[:0], src[start:end]))
		if f.whole != f.decomposed {
			units = compose(units)
		}
		dst, src = append(dst, src[:start]...), src[end:]
		for _, u := range units {
			dst = utf8.AppendRune(dst, u.r)
		}
	}
	return dst
}

func (f form) decompose(units []unit, text []byte) []unit {
	const syllable, syllables, lead, vowel, vowels, tail, tails = 0xAC00, 11172, 0x1100, 0x1161, 21, 0x11A7, 28
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if n := r - syllable; n >= 0 && n < syllables {
			units = append(units, unit{r: lead + n/tails/vowels}, unit{r: vowel + n/tails%vowels})
			if n%tails != 0 {
				units = append(units, unit{r: tail + n%tails})
			}
		} else if !f.Is(r, chars.Normalizes) {
			units = append(units, unit{r: r})
		} else if p := f.decomposed.Properties(text); p.Decomposition() != nil {
			units = f.decompose(units, p.Decomposition())
		} else {
			units = append(units, unit{r, p.CCC()})
		}
		text = text[size:]
	}
	return units
}

func reorder(units []unit) []unit {
	for start := 0; start < len(units); start++ {
		end := start
		for end < len(units) && units[end].class != 0 {
			end++
		}
		if end-start > 1 {
			slices.SortStableFunc(units[start:end], func(a, b unit) int { return cmp.Compare(a.class, b.class) })
		}
		start = end
	}
	return units
}

func compose(units []unit) []unit {
	pairs, out, starter := compositions(), units[:0], -1
	for _, u := range units {
		if last := len(out) - 1; starter >= 0 && (starter == last || out[last].class < u.class) {
			if both, ok := pairs[[2]rune{out[starter].r, u.r}]; ok {
				out[starter].r = both
				continue
			}
		}
		if u.class == 0 {
			starter = len(out)
		}
		out = append(out, u)
	}
	return out
}

// compositions maps two characters to the one that they make.
var compositions = sync.OnceValue(func() map[[2]rune]rune {
	t, pairs := chars.Load(), map[[2]rune]rune{}
	for r := range rune(utf8.MaxRune) {
		if !t.Is(r, chars.Normalizes) || !norm.NFC.IsNormalString(string(r)) {
			continue
		}
		if parts := []rune(norm.NFD.String(string(r))); len(parts) > 1 {
			first, _ := utf8.DecodeRuneInString(norm.NFC.String(string(parts[:len(parts)-1])))
			pairs[[2]rune{first, parts[len(parts)-1]}] = r
		}
	}
	return pairs
})
