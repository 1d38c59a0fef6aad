// Package printable makes a stranger's text safe to show in a terminal.
package printable

import (
	"fmt"
	"strings"
	"unicode"
)

// Text keeps tabs and line breaks, spells out all other control characters, and cuts the result after
// about limit bytes.
func Text(text string, limit int) string {
	var out strings.Builder
	for _, c := range strings.ReplaceAll(text, "\r\n", "\n") {
		if out.Len() >= limit {
			return out.String() + "…"
		}
		if isControl(c) {
			// This is JSON's escape too, so a JSON text keeps its meaning.
			fmt.Fprintf(&out, `\u%04x`, c)
		} else {
			out.WriteRune(c)
		}
	}
	return out.String()
}

// Line is Text on one line, so that it cannot pass for further output.
func Line(text string, limit int) string {
	return Text(strings.Join(strings.Fields(text), " "), limit)
}

func isControl(c rune) bool {
	return c != '\n' && c != '\t' && unicode.In(c, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Error has the message of err as a Line, and still unwraps to it.
func Error(err error) error { return lineError{err} }

type lineError struct{ error }

func (e lineError) Error() string { return Line(e.error.Error(), 2000) }
func (e lineError) Unwrap() error { return e.error }
