package tokenizer

import (
	"errors"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Encoding keeps no offsets, which would slow every text. EncodeSpans gets what it needs of them afterwards. It lays
// the tokens end to end, each as wide as the vocabulary spells it, and finds the spans' edges on that same scale.

// extent is a token's width, and how much of it the post-processor trims from its offsets at each side.
type extent struct {
	width       int32
	lead, trail int16
}

// foundToken is an added token of the raw text: its place among the ids, and its bytes with the space that it strips.
type foundToken struct{ index, start, end int }

// marks is EncodeSpans' memory.
type marks struct {
	ids    []uint32
	ends   []int // of each token
	edges  []int
	inside []bool
	// again is the number of bytes that were encoded a second time, to place edges.
	again int
}

const maxAgain = 1 << 28

// EncodeSpans returns the ids of text, with no frame, and tells for each whether it overlaps a span, as transformers
// tells it from the library's offsets. Spans are ranges of bytes, in order. The results are good until the next
// EncodeSpans.
func (e *Encoder) EncodeSpans(text []byte, spans [][2]int) (ids []uint32, inside []bool, err error) {
	e.t.extentsOnce.Do(e.t.measure)
	e.tracking, e.rewritten, e.found = true, false, e.found[:0]
	ids, err = e.Encode(text, &Layout{})
	e.tracking = false
	if err != nil {
		return nil, nil, err
	}
	m := &e.marks
	m.ids, m.edges = append(m.ids[:0], ids...), m.edges[:0]
	m.again = 0
	e.layOut()
	for _, span := range spans {
		for _, offset := range span {
			edge, err := e.locate(text, offset)
			if err != nil {
				return nil, nil, err
			}
			m.edges = append(m.edges, edge)
		}
	}
	m.inside = slices.Grow(m.inside[:0], len(m.ids))[:len(m.ids)]
	clear(m.inside)
	trims := e.t.postProcessor.trims()
	for i, edges := 0, m.edges; i < len(m.ids) && len(edges) > 0; {
		start, end := m.start(i), m.ends[i]
		if trims {
			x := e.t.extent(m.ids[i])
			start = min(start+int(x.lead), end)
			end = max(end-int(x.trail), start)
		}
		if start >= edges[1] {
			edges = edges[2:]
			continue
		}
		m.inside[i] = end > edges[0]
		i++
	}
	return m.ids, m.inside, nil
}

func (m *marks) start(token int) int {
	if token == 0 {
		return 0
	}
	return m.ends[token-1]
}

func (e *Encoder) layOut() {
	m, found, end := &e.marks, e.found, 0
	m.ends = slices.Grow(m.ends[:0], len(m.ids))[:len(m.ids)]
	for i, id := range m.ids {
		if len(found) > 0 && found[0].index == i {
			end, found = end+found[0].end-found[0].start, found[1:]
		} else {
			end += int(e.t.extent(id).width)
		}
		m.ends[i] = end
	}
}

// locate puts an offset in the text on the tokens' scale.
func (e *Encoder) locate(text []byte, offset int) (int, error) {
	m := &e.marks
	next, _ := slices.BinarySearchFunc(e.found, offset+1, func(t foundToken, end int) int { return t.end - end })
	// The stretch of plain text before the next added token, and that token.
	before, after := foundToken{index: -1}, foundToken{index: len(m.ids), start: len(text)}
	if next > 0 {
		before = e.found[next-1]
	}
	if next < len(e.found) {
		after = e.found[next]
	}
	start, end := m.start(before.index+1), m.start(after.index)
	switch {
	case offset >= after.start:
		return end + offset - after.start, nil
	case offset == before.end || e.t.splitter.ByteLevel && !e.rewritten && end-start == after.start-before.end:
		return start + offset - before.end, nil
	}
	// However the stretch is cut into tokens, its part before the offset is as wide as that part's own tokens.
	if m.again += offset - before.end; m.again > maxAgain {
		return 0, errors.New("the text has too many spans with loss and no special token between them; split it")
	}
	e.ids, e.enough = e.ids[:0], math.MaxInt
	e.normalize(e.text[before.end:offset], before.end == 0)
	for _, id := range e.ids {
		start += int(e.t.extent(id).width)
	}
	return min(start, end), e.err
}

func (t *Tokenizer) extent(id uint32) extent {
	if int(id) < len(t.extents) {
		return t.extents[id]
	}
	return extent{width: 1}
}

func (t *Tokenizer) measure() {
	// Ids with gaps between them must not take memory without bound.
	t.extents = make([]extent, min(int(t.LargestID)+1, 16*(t.model.Size+len(t.addedIDs))+1<<20))
	set := func(id uint32, token string, width int, isSpace func(rune) bool) {
		if int(id) < len(t.extents) {
			lead := utf8.RuneCountInString(token[:len(token)-len(strings.TrimLeftFunc(token, isSpace))])
			trail := utf8.RuneCountInString(token[len(strings.TrimRightFunc(token, isSpace)):])
			t.extents[id] = extent{int32(width), int16(min(lead, math.MaxInt16)), int16(min(trail, math.MaxInt16))}
		}
	}
	isSpace := func(r rune) bool { return r == byteCharacter(' ') || unicode.IsSpace(r) }
	for token, id := range t.model.Vocab {
		if t.splitter.ByteLevel {
			set(id, token, utf8.RuneCountInString(token), isSpace)
		} else {
			set(id, token, t.model.Width(token), isSpace)
		}
	}
	for token, id := range t.addedIDs {
		set(id, token, len(token), isSpace)
	}
}

// trims reports whether the post-processor takes spaces out of offsets.
func (p *postProcessor) trims() bool {
	return p != nil && (p.TrimOffsets || slices.ContainsFunc(p.Processors, func(part postProcessor) bool { return part.trims() }))
}
