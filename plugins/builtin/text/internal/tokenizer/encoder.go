package tokenizer

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/model"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/normalize"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/split"
)

// maxText is the most bytes that one text may have.
const maxText = 256 << 20

// Encoder is one goroutine's memory and word cache.
type Encoder struct {
	t *Tokenizer
	// The stages of a text, in order, after its raw added tokens are taken out.
	normalize, split split.Sink

	ids    []uint32
	enough int // the number of ids after which the rest of the text does not matter
	err    error

	// While tracking, found gets the raw added tokens, and rewritten says that the normalizer has changed something.
	tracking, rewritten bool
	found               []foundToken
	marks               marks

	text, spelled []byte
	buffers       normalize.Buffers
	scratch       model.Scratch
	cache         cache
}

// Encoder returns an Encoder for the caller alone, until it calls Release.
func (t *Tokenizer) Encoder() *Encoder {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := len(t.idle) - 1; last >= 0 {
		e := t.idle[last]
		t.idle[last], t.idle = nil, t.idle[:last]
		return e
	}
	e := &Encoder{t: t, cache: cache{sets: new([cacheSets]set)}}
	e.connect()
	return e
}

// Release hands the Encoder on, without the memory that a huge text may have needed.
func (e *Encoder) Release() {
	const longText = 4 << 20
	if cap(e.text) > longText {
		*e = Encoder{t: e.t, cache: e.cache}
		e.connect()
	}
	e.t.mu.Lock()
	defer e.t.mu.Unlock()
	e.t.idle = append(e.t.idle, e)
}

func (e *Encoder) connect() {
	e.normalize = e.normalized
	e.split = e.t.splitter.To(e.word, func(err error) { e.err = err })
}

// Encode returns the ids of text, cut and framed but not padded. They are good until the next call.
// The layout must leave room for some text.
func (e *Encoder) Encode(text []byte, l *Layout) ([]uint32, error) {
	if len(text) > maxText {
		return nil, fmt.Errorf("the text has %d bytes, past the limit of %d; split it", len(text), maxText)
	}
	if !utf8.Valid(text) {
		return nil, errors.New("the text is not valid UTF-8")
	}
	keep := math.MaxInt
	if l.MaxLength > 0 {
		keep = l.MaxLength - len(l.After)
	}
	e.ids, e.enough, e.err = append(e.ids[:0], l.Before...), keep, nil
	if l.CutLeft {
		e.enough = math.MaxInt
	}
	// The cache reads past a word's end, which is safe only in the Encoder's own memory.
	e.text = append(slices.Grow(e.text[:0], len(text)+keySize), text...)
	e.extract(&e.t.raw, e.text, true, e.normalize)
	if extra := len(e.ids) - keep; extra > 0 {
		if l.CutLeft {
			copy(e.ids[len(l.Before):], e.ids[len(l.Before)+extra:])
		}
		e.ids = e.ids[:keep]
	}
	e.ids = append(e.ids, l.After...)
	return e.ids, e.err
}

func (e *Encoder) normalized(text []byte, first bool) bool {
	normal, err := e.t.normalizer.Apply(&e.buffers, text)
	e.err, e.rewritten = err, e.rewritten || e.tracking && !bytes.Equal(normal, text)
	return err == nil && e.extract(&e.t.normal, normal, first, e.split)
}

// word appends the ids of one word. Nearly all end in the first branch, which calls nothing.
func (e *Encoder) word(word []byte, _ bool) bool {
	if n := len(e.ids); len(word) < keySize && cap(word) >= keySize && n+inlineIDs <= cap(e.ids) {
		k := shortKey((*[keySize]byte)(word[:keySize]), len(word))
		if hit := &e.cache.set(k)[0]; hit.key == k && hit.count <= inlineIDs {
			*(*[inlineIDs]uint32)(e.ids[n : n+inlineIDs]) = hit.ids
			e.ids = e.ids[:n+int(hit.count)]
			return len(e.ids) < e.enough
		}
	}
	e.rareWord(word)
	return e.err == nil && len(e.ids) < e.enough
}

func (e *Encoder) rareWord(word []byte) {
	if len(word) > longestCached {
		e.spell(word)
		return
	}
	k := keyOf(word)
	if ids, ok := e.cache.find(k, word); ok {
		e.ids = append(e.ids, ids...)
		return
	}
	before := len(e.ids)
	if e.spell(word); e.err == nil {
		e.cache.add(k, word, e.ids[before:])
	}
}

func (e *Encoder) spell(word []byte) {
	if e.t.splitter.ByteLevel {
		e.spelled = e.spelled[:0]
		for _, c := range word {
			e.spelled = utf8.AppendRune(e.spelled, byteCharacter(c))
		}
		word = e.spelled
	}
	e.ids, e.err = e.t.model.Encode(&e.scratch, e.ids, word)
}

// byteCharacter is how a byte-level vocabulary writes c. A visible Latin-1 character stands for
// itself, and the other bytes follow each other from U+0100.
func byteCharacter(c byte) rune {
	switch r := rune(c); {
	case c <= ' ':
		return 0x100 + r
	case c >= 0x7f && c <= 0xa0:
		return 0x121 + r - 0x7f
	case c == 0xad:
		return 0x143
	default:
		return r
	}
}
