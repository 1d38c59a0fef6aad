package printable

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzTextStaysText(f *testing.F) {
	for _, text := range []string{"a\x1b[2Jb", "\u009b31m\u202e\x7f", "a\r\nb\rc", "\x9b\xff", strings.Repeat("é\a", 99)} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		line := Line(text, 40)
		if len(line) > 50 || !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) || strings.Contains(line, "\u202e") {
			t.Errorf("%q became %q", text, line)
		}
		encoded, _ := json.Marshal(text)
		var got string
		if err := json.Unmarshal([]byte(Text(string(encoded), math.MaxInt)), &got); err != nil || got != string([]rune(text)) {
			t.Errorf("in JSON, %q became %q: %v", text, got, err)
		}
	})
}
