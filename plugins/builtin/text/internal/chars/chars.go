// Package chars classifies characters as the `tokenizers` library does.
//
// That library's parts follow several versions of Unicode, from 8 on, and Go's follows yet another.
// So the classes are a table that generate.py takes from the library's behaviour. They also stay the
// same when Go moves to a new version.
package chars

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"sync"
	"unicode"
	"unicode/utf8"
)

//go:generate sh -c "python3 generate.py > classes.json"
//go:embed classes.json
var classesJSON []byte

// Class is a set of properties.
type Class uint16

// The properties.
const (
	Letter      Class = 1 << iota // \p{L} in a pattern
	Number                        // \p{N} in a pattern
	Space                         // \s
	Numeric                       // a digit to the Digits pre-tokenizer
	Punctuation                   // as BERT has it, with all of ASCII's symbols
	Word                          // \w
	Control                       // what BERT cleans away
	Nonspacing                    // an accent to BERT
	Mark                          // an accent to StripAccents
	Normalizes                    // decomposes, composes or is reordered in a normal form
	Upper                         // changes in lower case
)

// Table holds the class of each character.
type Table struct {
	classes [utf8.MaxRune + 1]Class
	lower   map[rune]string
}

// Load returns the one Table.
var Load = sync.OnceValue(func() *Table {
	var lists map[string][][]rune
	if err := json.Unmarshal(classesJSON, &lists); err != nil {
		panic(err)
	}
	t := &Table{lower: map[rune]string{}}
	for name, class := range map[string]Class{
		"letter": Letter, "number": Number, "space": Space, "numeric": Numeric, "punctuation": Punctuation,
		"word": Word, "control": Control, "nonspacing": Nonspacing, "mark": Mark, "normalizes": Normalizes,
	} {
		for _, span := range lists[name] {
			for r := span[0]; r <= span[1]; r++ {
				t.classes[r] |= class
			}
		}
	}
	for _, row := range lists["lower"] {
		t.classes[row[0]] |= Upper
		t.lower[row[0]] = string(row[1:])
	}
	return t
})

// Is reports whether r has any property of class.
func (t *Table) Is(r rune, class Class) bool { return t.classes[r]&class != 0 }

// At returns the class and the size of the character that starts at text[i].
func (t *Table) At(text []byte, i int) (Class, int) {
	if c := text[i]; c < utf8.RuneSelf {
		return t.classes[c], 1
	}
	r, size := utf8.DecodeRune(text[i:])
	return t.classes[r], size
}

// Skip returns the end of the run, from i on, of characters whose properties within mask are want.
func (t *Table) Skip(text []byte, i int, mask, want Class) int {
	for i < len(text) {
		if c := text[i]; c < utf8.RuneSelf {
			if t.classes[c]&mask != want {
				break
			}
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if t.classes[r]&mask != want {
			break
		}
		i += size
	}
	return i
}

// AppendLower appends r in lower case, which may be several characters.
func (t *Table) AppendLower(dst []byte, r rune) []byte {
	switch {
	case !t.Is(r, Upper):
		return utf8.AppendRune(dst, r)
	case r < utf8.RuneSelf:
		return append(dst, byte(r)+'a'-'A')
	}
	return append(dst, t.lower[r]...)
}

// TrimLeft returns text without the white space at its start.
func TrimLeft(text []byte) []byte { return bytes.TrimLeftFunc(text, unicode.IsSpace) }

// TrimRight returns text without the white space at its end.
func TrimRight(text []byte) []byte { return bytes.TrimRightFunc(text, unicode.IsSpace) }
