package coco

import (
	"bytes"

	"golang.org/x/text/transform"
)

// nullify turns NaN and Infinity, which Python writes though JSON lacks them, into null.
type nullify struct{ quoted, escaped bool }

func (n *nullify) Reset() { *n = nullify{} }

func (n *nullify) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	const null = "null"
	for read < len(src) {
		if len(dst)-written < len(null) {
			return written, read, transform.ErrShortDst
		}
		switch c := src[read]; {
		case n.escaped:
			n.escaped = false
		case c == '"':
			n.quoted = !n.quoted
		case n.quoted:
			n.escaped = c == '\\'
		case c == 'N' || c == 'I' || c == '-':
			if len(src)-read < len("-Infinity") && !atEOF {
				return written, read, transform.ErrShortSrc
			}
			if size := nonFinite(src[read:]); size > 0 {
				written, read = written+copy(dst[written:], null), read+size
				continue
			}
		}
		dst[written] = src[read]
		written, read = written+1, read+1
	}
	return written, read, nil
}

// nonFinite is the length of such a word at the start of text, or 0.
func nonFinite(text []byte) int {
	for _, word := range []string{"NaN", "Infinity", "-Infinity"} {
		if bytes.HasPrefix(text, []byte(word)) {
			return len(word)
		}
	}
	return 0
}
