package tokenizer

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const merging = `"model": {"vocab": {"a": 0, "b": 1, "ab": 2, "aa": 3, "aab": 4, "▁": 5, "▁a": 6, "Ġ": 7},
	"merges": [["a", "b"], ["a", "a"], ["a", "ab"], ["▁", "a"]]}`

var files = []string{
	`{"pre_tokenizer": {"type": "ByteLevel"}, "added_tokens": [{"content": " <s>", "lstrip": true, "rstrip": true}], ` + merging + `}`,
	`{"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "split": false}, "normalizer": {"type": "NFKC"}, ` + merging + `}`,
	`{"pre_tokenizer": {"type": "BertPreTokenizer"}, "normalizer": {"type": "BertNormalizer", "lowercase": true},
		"post_processor": {"type": "BertProcessing", "cls": ["c", 3], "sep": ["s", 4]},
		"model": {"type": "WordPiece", "unk_token": "?", "continuing_subword_prefix": "##", "vocab": {"?": 0, "a": 1, "##b": 2}}}`,
	`{"normalizer": {"type": "Precompiled", "precompiled_charsmap": "CAAAAACEAQBhAQAAYgA="},
		"pre_tokenizer": {"type": "Split", "pattern": {"String": " "}, "behavior": "Contiguous"},
		"model": {"unk_id": 0, "vocab": [["?", 0], ["a", -1.5], ["ab", -2e0]]}}`,
}

func mustEncoder(t *testing.T, file string) *Encoder {
	t.Helper()
	parsed, err := Parse([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return parsed.Encoder()
}

// The words are many and long enough to push each other out, and to make the cache start afresh.
func TestTheCacheChangesNoID(t *testing.T) {
	e, plain := mustEncoder(t, "{"+merging+"}"), mustEncoder(t, "{"+merging+"}")
	rng := rand.New(rand.NewPCG(1, 2))
	for range 60_000 {
		word := make([]byte, 1+rng.IntN(48))
		for i := range word {
			word[i] = "ab\x00"[rng.IntN(3)]
		}
		plain.ids = plain.ids[:0]
		plain.spell(word)
		for range 2 {
			if got, err := e.Encode(word, &Layout{}); err != nil || !slices.Equal(got, plain.ids) {
				t.Fatalf("%q gave %v, %v; want %v", word, got, err, plain.ids)
			}
		}
	}
}

func TestEncodingAllocatesNothing(t *testing.T) {
	text := []byte(strings.Repeat("aab ab, <s> é b"+strings.Repeat("a", 300), 20))
	for _, file := range files {
		e := mustEncoder(t, file)
		if n := testing.AllocsPerRun(3, func() { _, _ = e.Encode(text, &e.t.Layout) }); n > 0 {
			t.Errorf("%v allocations for %s", n, file)
		}
	}
}

// A text that is cut short has the first ids of the whole, whatever the file.
func FuzzParseAndEncode(f *testing.F) {
	for _, file := range files {
		f.Add(file, "aab  <s> <s>\ta'b\u0301 한 12")
	}
	f.Fuzz(func(t *testing.T, file, text string) {
		parsed, err := Parse([]byte(file))
		if err != nil {
			return
		}
		whole, err := parsed.Encoder().Encode([]byte(text), &Layout{})
		if err != nil {
			return
		}
		cut, err := parsed.Encoder().Encode([]byte(text), &Layout{MaxLength: 3})
		if err != nil || !slices.Equal(cut, whole[:min(3, len(whole))]) {
			t.Errorf("got %v, %v from %v", cut, err, whole)
		}
	})
}

func TestAHugeTextLeavesNoMemoryBehind(t *testing.T) {
	e := mustEncoder(t, files[0])
	for _, n := range []int{2 << 20, 3} {
		if ids, err := e.Encode([]byte(strings.Repeat(" ab", n)), &Layout{}); err != nil || len(ids) != 2*n {
			t.Fatalf("%d ids for %d words, %v", len(ids), n, err)
		}
		e.Release()
		if e = e.t.Encoder(); cap(e.ids) > 1000 {
			t.Fatalf("it keeps room for %d ids", cap(e.ids))
		}
	}
}

func TestSpellGivesTheTextBack(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{files[0], "ab a <s>b", " ab a <s> b"},
		{files[1], "aab a", " aab a"},
		{files[2], "ab a", " ab a"},
		{`{"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
			"model": {"vocab": {"Ã": 0, "©": 1, "Ċ": 2}, "merges": []}}`, "é\n", "é\n"},
		{`{"model": {"vocab": {"<0xC3>": 0, "<0xA9>": 1}, "merges": [], "byte_fallback": true}}`, "é", "é"},
	} {
		e := mustEncoder(t, c.file)
		encoded, err := e.Encode([]byte(c.text), &Layout{})
		if err != nil {
			t.Fatal(err)
		}
		var ids []int64
		for _, id := range encoded {
			ids = append(ids, int64(id))
		}
		if got := e.t.Spell(append(ids, 99)); got != c.want+"<id 99>" {
			t.Errorf("%q is spelled %q, want %q and the unknown id", c.text, got, c.want)
		}
	}
}
