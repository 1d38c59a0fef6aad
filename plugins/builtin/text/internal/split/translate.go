package split

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/chars"
)

const (
	longestPattern     = 16 << 10
	longestTranslation = 4 << 20
	deepestNesting     = 32
)

var (
	errSyntax = errors.New("it is not a regular expression")

	groupStart = regexp.MustCompile(`^\((\?(:|i:|=|!|<=|<!|>))?`)
	count      = regexp.MustCompile(`^\{(\d+,\d*|\d+|,\d+)\}[?+]?`)
	property   = regexp.MustCompile(`^\\([pP])\{(\w+)\}`)
	ligature   = regexp.MustCompile(`^(?i:s[st]|f[fil])`)
	codePoint  = regexp.MustCompile(`^\\(?:x\{([[:xdigit:]]{1,6})\}|x([0-7][[:xdigit:]])|u([[:xdigit:]]{4}))`)
)

// translate rewrites a pattern for Oniguruma, which `tokenizers` uses, as one for regexp2. Classes become
// lists of ranges, since the two follow different versions of Unicode. What might mean something else is refused.
func translate(pattern string) (string, error) {
	if len(pattern) > longestPattern {
		return "", fmt.Errorf("it is longer than %d bytes", longestPattern)
	}
	t := translator{rest: pattern, anyCase: []bool{false}}
	for t.rest != "" && t.err == nil {
		t.next()
		if t.out.Len() > longestTranslation || len(t.anyCase) > deepestNesting {
			return "", errors.New("it has too many classes or groups")
		}
	}
	return t.out.String(), t.err
}

type translator struct {
	rest    string
	out     strings.Builder
	anyCase []bool // of each open group
	err     error
}

func (t *translator) take(prefix string) (ok bool) {
	t.rest, ok = strings.CutPrefix(t.rest, prefix)
	return ok
}

func (t *translator) copy(n int) {
	t.out.WriteString(t.rest[:n])
	t.rest = t.rest[n:]
}

func (t *translator) refuse() {
	t.err = cmp.Or(t.err, fmt.Errorf("the engine cannot match it exactly at %#.12q", t.rest))
	t.rest = ""
}

func (t *translator) next() {
	anyCase := t.anyCase[len(t.anyCase)-1]
	switch c := t.rest[0]; {
	case c == '(':
		start := groupStart.FindString(t.rest)
		t.anyCase = append(t.anyCase, anyCase || start == "(?i:")
		if strings.HasPrefix(t.rest[len(start):], "?") {
			t.refuse()
			return
		}
		t.out.WriteString(strings.Replace(start, "i", "", 1)) // Its classes get both cases instead.
		t.take(start)
	case c == ')':
		t.anyCase = t.anyCase[:max(1, len(t.anyCase)-1)]
		t.copy(1)
	case c == '{' && count.MatchString(t.rest):
		// Oniguruma takes a suffix as a second quantifier, but for ? after a range.
		written := count.FindString(t.rest)
		if strings.HasSuffix(written, "+") || strings.HasSuffix(written, "?") && !strings.Contains(written, ",") {
			t.refuse()
			return
		}
		t.out.WriteString(strings.Replace(written, "{,", "{0,", 1))
		t.take(written)
	case strings.IndexByte("|?*+.$", c) >= 0:
		t.copy(1)
	case t.take("^"):
		t.out.WriteString(`(?:^(?!\z))`) // No line starts after a last newline.
	default:
		before := t.rest
		set := t.item(0)
		switch {
		case !anyCase:
		// Oniguruma folds one character to several, and a class before it negates it.
		case !set.isASCII() || ligature.MatchString(before) || strings.ContainsAny(strings.TrimSuffix(before, t.rest), "^&"):
			t.rest = before
			t.refuse()
		default:
			set = set.folded()
		}
		t.out.WriteString(set.pattern())
	}
}

// item reads a character, an escape or a class. Depth counts the classes that it is in.
func (t *translator) item(depth int) runeSet {
	if m := property.FindStringSubmatch(t.rest); m != nil {
		return t.named(m[0], m[2], m[1] == "P")
	}
	if m := codePoint.FindStringSubmatch(t.rest); m != nil {
		code, _ := strconv.ParseInt(m[1]+m[2]+m[3], 16, 32)
		t.take(m[0])
		return only(min(rune(code), unicode.MaxRune))
	}
	if len(t.rest) >= 2 && t.rest[0] == '\\' {
		written, letter := t.rest[:2], t.rest[1]
		name := strings.ToLower(written)
		if name == `\w` && depth > 0 {
			name = `[\w]`
		}
		switch control := strings.IndexByte("tnvfr", letter); {
		case strings.IndexByte("sSdDwW", letter) >= 0:
			return t.named(written, name, unicode.IsUpper(rune(letter)))
		case control >= 0:
			t.take(written)
			return only('\t' + rune(control))
		case unicode.IsLetter(rune(letter)) && letter < utf8.RuneSelf || unicode.IsDigit(rune(letter)):
			t.refuse()
			return nil
		}
		t.take(`\`)
	} else if t.rest == "" || t.rest == `\` || strings.HasPrefix(t.rest, "[:") && depth > 0 || depth > deepestNesting {
		t.refuse()
		return nil
	} else if t.take("[") {
		return t.class(depth + 1)
	}
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return only(r)
}

func (t *translator) named(written, name string, negated bool) (set runeSet) {
	for listed, ranges := range chars.Properties() {
		if listed == name || len(name) == 1 && len(listed) == 2 && listed[0] == name[0] {
			set = set.or(ranges)
		}
	}
	if set == nil || name == "C" { // Unassigned characters are not listed.
		t.refuse()
	}
	t.take(written)
	if negated {
		return set.not()
	}
	return set
}

// class reads what follows an opening bracket.
func (t *translator) class(depth int) runeSet {
	negated := t.take("^")
	var part, excluded runeSet
	for first := true; t.err == nil && (first || !t.take("]")); first = false {
		if t.take("&&") {
			part, excluded = nil, excluded.or(part.not())
			continue
		}
		set := t.item(depth)
		if !strings.HasPrefix(t.rest, "-]") && t.take("-") {
			last := t.item(depth)
			if !set.isOne() || !last.isOne() || last[0][0] < set[0][0] {
				t.refuse()
				return nil
			}
			set = runeSet{{set[0][0], last[0][0]}}
		}
		part = part.or(set)
	}
	if excluded = excluded.or(part.not()); negated {
		return excluded
	}
	return excluded.not()
}
