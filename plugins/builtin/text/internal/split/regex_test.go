package split

import (
	"strings"
	"testing"
	"unicode/utf8"
)

// Python's tests compare the pieces with the library's. This holds any pattern to losing no text.
func FuzzRegex(f *testing.F) {
	for _, pattern := range []string{`[a-c&&[^b]]+|\p{N}{,2}x`, `(?i:'s)|^\S++$`, `[]\x{41}-Z]`, `[a`, `\`, `(?m)a`, `a{2}+`, `)(`} {
		f.Add(pattern, "a b's 12x\nÀ]")
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		var s Splitter
		if text == "" || len(text) > 20 || !utf8.ValidString(text) || s.cutByRegex(pattern, "Isolated", false) != nil {
			return
		}
		var joined strings.Builder
		keep := func(piece []byte, _ bool) bool {
			joined.Write(piece)
			return true
		}
		if s.To(keep, func(error) {})([]byte(text), true) && joined.String() != text {
			t.Errorf("the pieces make %q", joined.String())
		}
	})
}
