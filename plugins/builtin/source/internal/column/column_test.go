package column

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unicode/utf8"
)

func TestValidUTF8EqualsTheStandardLibrary(t *testing.T) {
	edges := []byte{0, 'a', 0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0, 0xc1, 0xc2, 0xdf, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5, 0xff}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200000 {
		text := append(bytes.Repeat([]byte("a"), random.IntN(140)), bytes.Repeat([]byte("é"), random.IntN(3))...)
		for range random.IntN(5) {
			text = append(text, edges[random.IntN(len(edges))])
		}
		text = append(text, bytes.Repeat([]byte("z"), 70*random.IntN(3))...)
		if ValidUTF8(text) != utf8.Valid(text) {
			t.Fatalf("they differ on %q", text)
		}
	}
}
