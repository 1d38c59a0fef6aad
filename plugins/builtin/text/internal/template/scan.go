package template

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind int

const (
	endToken    tokenKind = iota
	textToken             // between tags, with its whitespace controlled
	symbolToken           // an operator or a bracket, or one of {{, }}, {% and %}
	nameToken
	stringToken
	numberToken
)

type token struct {
	kind tokenKind
	text string
	line int
}

var (
	tagStart      = regexp.MustCompile(`\{[{%#][-+]?`)
	rawStart      = regexp.MustCompile(`^\s*raw\s*(-?)%\}`)
	rawEnd        = regexp.MustCompile(`(\{%[-+]?)\s*endraw\s*([-+]?)%\}`)
	namePattern   = regexp.MustCompile(`^[A-Za-z_]\w*`)
	numberPattern = regexp.MustCompile(`^\d+(\.\d+)?([eE][-+]?\d+)?`)
	symbolPattern = regexp.MustCompile(`^(\*\*|//|[=!<>]=|[-+*/%~<>=.,:|()\[\]{}])`)
)

// scanner follows Jinja2 with trim_blocks and lstrip_blocks, as transformers sets it up.
type scanner struct {
	source string
	at     int
	line   *int
	tokens []token
}

func scan(source string, line *int) []token {
	source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(source)
	s := scanner{source: strings.TrimSuffix(source, "\n"), line: line}
	*line = 1
	for {
		rest := s.rest()
		found := tagStart.FindStringIndex(rest)
		if found == nil {
			s.text(len(rest), "{{")
			return append(s.tokens, token{endToken, "the end", *line})
		}
		opener := rest[found[0]:found[1]]
		s.text(found[0], opener)
		s.skip(len(opener))
		switch opener[1] {
		case '#':
			s.comment()
		case '{':
			s.tag("{{", "}}")
		default:
			if !s.raw() {
				s.tag("{%", "%}")
			}
		}
	}
}

func (s *scanner) rest() string { return s.source[s.at:] }

func (s *scanner) skip(n int) {
	*s.line += strings.Count(s.rest()[:n], "\n")
	s.at += n
}

func (s *scanner) skipSpace() { s.skip(len(s.rest()) - len(strings.TrimLeftFunc(s.rest(), isSpace))) }

func (s *scanner) emit(kind tokenKind, text string, size int) {
	s.tokens = append(s.tokens, token{kind, text, *s.line})
	s.skip(size)
}

// isSpace is Python's.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f }

// text takes the size bytes that come before a tag's opener.
func (s *scanner) text(size int, opener string) {
	text := s.rest()[:size]
	if strings.HasSuffix(opener, "-") {
		text = strings.TrimRightFunc(text, isSpace)
	} else if opener == "{%" || opener == "{#" {
		start := strings.LastIndexByte(text, '\n') + 1
		startsLine := s.at+start == 0 || s.source[s.at+start-1] == '\n'
		if startsLine && strings.TrimFunc(text[start:], isSpace) == "" {
			text = text[:start]
		}
	}
	if text == "" {
		s.skip(size)
	} else {
		s.emit(textToken, text, size)
	}
}

// trimAfter drops the whitespace after a block or a comment whose closer had this sign.
func (s *scanner) trimAfter(sign string) {
	if sign == "-" {
		s.skipSpace()
	} else if sign != "+" && strings.HasPrefix(s.rest(), "\n") {
		s.skip(1)
	}
}

func (s *scanner) comment() {
	body, _, closed := strings.Cut(s.rest(), "#}")
	if !closed {
		fail("a comment is not closed")
	}
	s.skip(len(body) + 2)
	s.trimAfter(body[max(len(body)-1, 0):])
}

func (s *scanner) raw() bool {
	start := rawStart.FindStringSubmatch(s.rest())
	if start == nil {
		return false
	}
	s.skip(len(start[0]))
	if start[1] == "-" {
		s.skipSpace()
	}
	rest := s.rest()
	end := rawEnd.FindStringSubmatchIndex(rest)
	if end == nil {
		fail("{%% raw %%} is not closed")
	}
	s.text(end[0], rest[end[2]:end[3]])
	s.skip(end[1] - end[0])
	s.trimAfter(rest[end[4]:end[5]])
	return true
}

func (s *scanner) tag(opener, closer string) {
	s.emit(symbolToken, opener, 0)
	for braces := 0; ; {
		s.skipSpace()
		rest, sign := s.rest(), ""
		if strings.HasPrefix(rest, "-") || closer == "%}" && strings.HasPrefix(rest, "+") {
			sign = rest[:1]
		}
		if braces == 0 && strings.HasPrefix(rest[len(sign):], closer) {
			s.emit(symbolToken, closer, len(sign)+len(closer))
			if sign == "-" || closer == "%}" {
				s.trimAfter(sign)
			}
			return
		}
		if rest == "" {
			fail("%s is not closed", opener)
		}
		switch rest[0] {
		case '{':
			braces++
		case '}':
			braces--
		}
		s.word(rest)
	}
}

func (s *scanner) word(rest string) {
	if rest[0] == '"' || rest[0] == '\'' {
		text, size := unquote(rest)
		s.emit(stringToken, text, size)
	} else if word := namePattern.FindString(rest); word != "" {
		s.emit(nameToken, word, len(word))
	} else if word := numberPattern.FindString(rest); word != "" {
		if s.source[s.at-1] == '.' { // a.0.1 is two subscripts
			word, _, _ = strings.Cut(word, ".")
		}
		s.emit(numberToken, word, len(word))
	} else if word := symbolPattern.FindString(rest); word != "" {
		s.emit(symbolToken, word, len(word))
	} else {
		fail("unexpected %.1q", rest)
	}
}

// unquote reads the string literal that source starts with.
func unquote(source string) (text string, size int) {
	var out []byte
	rest := source[1:]
	for rest != "" && rest[0] != source[0] {
		if rest[0] == '\\' && len(rest) > 1 {
			out, rest = unescape(out, rest)
		} else {
			out, rest = append(out, rest[0]), rest[1:]
		}
	}
	if rest == "" {
		fail("a string is not closed")
	}
	return string(out), len(source) - len(rest) + 1
}

func unescape(out []byte, source string) (_ []byte, rest string) {
	switch c := source[1]; {
	case c == '\n':
		return out, source[2:]
	case strings.IndexByte(`abfnrtvxuU\'"01234567N`, c) < 0 && c < utf8.RuneSelf:
		return append(out, source[:2]...), source[2:]
	default:
		r, _, rest, err := strconv.UnquoteChar(source, c)
		if err != nil {
			refuse("the escape in %.6q", source)
		}
		return utf8.AppendRune(out, r), rest
	}
}
