// Package normalize holds the normalizers of a tokenizer.json, which rewrite text before it is split.
package normalize

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/chars"
)

// Config is a normalizer as the file has it.
type Config struct {
	Type        string
	Normalizers []Config
	Prepend     string
	Pattern     struct{ String, Regex string }
	Content     string
	StripLeft   bool   `json:"strip_left"`
	StripRight  bool   `json:"strip_right"`
	Charsmap    []byte `json:"precompiled_charsmap"`

	CleanText    bool  `json:"clean_text"`
	Chinese      bool  `json:"handle_chinese_chars"`
	StripAccents *bool `json:"strip_accents"`
	Lowercase    bool
}

// pass appends the normal form of src to dst.
type pass func(dst, src []byte) []byte

// Normalizer is a sequence of passes. The zero Normalizer changes nothing.
type Normalizer struct {
	passes []pass
	// MovesStart names a pass after which the result may not begin where the text did.
	MovesStart string
}

// Buffers is the memory in which one goroutine normalizes.
type Buffers [2][]byte

// maxText bounds what replacements, one after another, can make of a text.
const maxText = 1 << 30

// Apply returns the normal form of valid UTF-8. It is good until the buffers are used again.
func (n *Normalizer) Apply(b *Buffers, text []byte) ([]byte, error) {
	for i, p := range n.passes {
		b[i%2] = p(b[i%2][:0], text)
		if text = b[i%2]; len(text) > maxText {
			return nil, fmt.Errorf("the normalizer makes more than %d bytes of the text", maxText)
		}
	}
	return text, nil
}

// Add appends the passes of c.
func (n *Normalizer) Add(c Config) error {
	t := chars.Load()
	switch c.Type {
	case "Sequence":
		for _, part := range c.Normalizers {
			if err := n.Add(part); err != nil {
				return err
			}
		}
	case "NFC", "NFD", "NFKC", "NFKD":
		n.passes = append(n.passes, normalForm(t, c.Type))
	case "Lowercase":
		n.passes = append(n.passes, lowercase(t))
	case "StripAccents":
		n.passes, n.MovesStart = append(n.passes, without(t, chars.Mark)), c.Type
	case "BertNormalizer":
		n.passes, n.MovesStart = append(n.passes, bert(t, c)...), c.Type
	case "Prepend":
		n.passes = append(n.passes, prepend(c.Prepend))
	case "Strip":
		if n.passes = append(n.passes, strip(c.StripLeft, c.StripRight)); c.StripLeft {
			n.MovesStart = c.Type
		}
	case "Replace":
		p, err := replace(c)
		if n.passes = append(n.passes, p); c.Content != " " && c.Content != "▁" {
			n.MovesStart = c.Type
		}
		return err
	case "Precompiled":
		p, err := precompiled(c.Charsmap)
		n.passes = append(n.passes, p)
		return err
	default:
		return fmt.Errorf("the normalizer %q is not supported", c.Type)
	}
	return nil
}

// eachRune makes a pass of a rule for one character. It asks the rule about ASCII only once.
func eachRune(rule func(dst []byte, r rune) []byte) pass {
	const ask = 0xff
	var ascii [256]byte
	for c := range ascii {
		if out := rule(nil, rune(c)); c < utf8.RuneSelf && len(out) == 1 {
			ascii[c] = out[0]
		} else {
			ascii[c] = ask
		}
	}
	return func(dst, src []byte) []byte {
		for i := 0; i < len(src); {
			if c := ascii[src[i]]; c != ask {
				dst, i = append(dst, c), i+1
				continue
			}
			r, size := utf8.DecodeRune(src[i:])
			dst, i = rule(dst, r), i+size
		}
		return dst
	}
}

func lowercase(t *chars.Table) pass { return eachRune(t.AppendLower) }

func without(t *chars.Table, class chars.Class) pass {
	return eachRune(func(dst []byte, r rune) []byte {
		if t.Is(r, class) {
			return dst
		}
		return utf8.AppendRune(dst, r)
	})
}

func prepend(prefix string) pass {
	return func(dst, src []byte) []byte {
		if len(src) == 0 {
			return dst
		}
		return append(append(dst, prefix...), src...)
	}
}

func strip(left, right bool) pass {
	return func(dst, src []byte) []byte {
		if left {
			src = chars.TrimLeft(src)
		}
		if right {
			src = chars.TrimRight(src)
		}
		return append(dst, src...)
	}
}

func replace(c Config) (pass, error) {
	find, err := finder(c.Pattern.String, c.Pattern.Regex)
	return func(dst, src []byte) []byte {
		for len(dst) <= maxText {
			start, end := find(src)
			if start < 0 {
				break
			}
			dst, src = append(append(dst, src[:start]...), c.Content...), src[end:]
		}
		return append(dst, src...)
	}, err
}

// finder returns a search for a pattern's first match, whose start is negative if there is none.
func finder(literal, regex string) (func(text []byte) (start, end int), error) {
	switch {
	case literal != "":
		sought := []byte(literal)
		return func(text []byte) (int, int) {
			start := bytes.Index(text, sought)
			return start, start + len(sought)
		}, nil
	case regex == " {2,}":
		return func(text []byte) (int, int) {
			start := bytes.Index(text, []byte("  "))
			return start, len(text) - len(bytes.TrimLeft(text[max(start, 0):], " "))
		}, nil
	case regex == `\s+`:
		t := chars.Load()
		return func(text []byte) (int, int) {
			if start := t.Skip(text, 0, chars.Space, 0); start < len(text) {
				return start, t.Skip(text, start, chars.Space, chars.Space)
			}
			return -1, -1
		}, nil
	}
	return nil, fmt.Errorf("the Replace normalizer's pattern %#q is not supported", regex)
}
