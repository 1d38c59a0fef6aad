package tokenizer

import (
	"errors"
	"slices"
)

// Part is a stretch of a pair's result: special tokens, or one of the two texts.
type Part struct {
	// Text is 1 or 2, or 0 for the special tokens in IDs.
	Text int
	IDs  []uint32
	Type uint32
}

type templatePiece struct {
	SpecialToken, Sequence *struct {
		ID   string
		Type uint32 `json:"type_id"`
	}
}

var errNoPair = errors.New("the post-processor has no template with both texts of a pair")

// PairParts returns what the file makes of two texts.
func (t *Tokenizer) PairParts() ([]Part, error) {
	return t.pair(t.postProcessor, []Part{{Text: 1}, {Text: 2, Type: 1}})
}

// pair needs no checks of cls and sep, which are in the Layout already.
func (t *Tokenizer) pair(p *postProcessor, parts []Part) (_ []Part, err error) {
	if p == nil {
		return parts, nil
	}
	cls, sep := t.Layout.Before, t.Layout.After
	switch p.Type {
	case "Sequence":
		for i := 0; i < len(p.Processors) && err == nil; i++ {
			parts, err = t.pair(&p.Processors[i], parts)
		}
	case "BertProcessing":
		parts = []Part{{IDs: cls}, {Text: 1}, {IDs: sep}, {Text: 2, Type: 1}, {IDs: sep, Type: 1}}
	case "RobertaProcessing":
		parts = []Part{{IDs: cls}, {Text: 1}, {IDs: sep}, {IDs: sep}, {Text: 2}, {IDs: sep}}
	case "TemplateProcessing":
		return pairTemplate(p)
	}
	return parts, err
}

func pairTemplate(p *postProcessor) (parts []Part, err error) {
	var uses [3]int // of each text, after the number of special tokens
	for _, piece := range p.Pair {
		var part Part
		switch special, text := piece.SpecialToken, piece.Sequence; {
		case special != nil && p.Special[special.ID].IDs != nil:
			part = Part{IDs: p.Special[special.ID].IDs, Type: special.Type}
			uses[0] += len(part.IDs)
		case text != nil && (text.ID == "A" || text.ID == "B"):
			part = Part{Text: int(text.ID[0]-'A') + 1, Type: text.Type}
			uses[part.Text]++
		default:
			return nil, errNoPair
		}
		parts = append(parts, part)
	}
	if uses[0] > MaxLength || uses[1] != 1 || uses[2] != 1 {
		return nil, errNoPair
	}
	return parts, nil
}

// SpecialTokens counts the tokens of parts that are not text.
func SpecialTokens(parts []Part) (n int) {
	for _, part := range parts {
		n += len(part.IDs)
	}
	return n
}

// EncodePair returns the ids of two texts, and each id's type. Of the layout it uses only the length and the side to cut.
func (e *Encoder) EncodePair(first, second []byte, parts []Part, l *Layout) (ids, types []uint32, err error) {
	var texts [3][]uint32
	for i, text := range [][]byte{first, second} {
		whole, err := e.Encode(text, &Layout{})
		if err != nil {
			return nil, nil, err
		}
		texts[i+1] = slices.Clone(whole)
	}
	if l.MaxLength > 0 {
		a, b := shares(len(texts[1]), len(texts[2]), l.MaxLength-SpecialTokens(parts))
		texts[1], texts[2] = cutTo(texts[1], a, l.CutLeft), cutTo(texts[2], b, l.CutLeft)
	}
	for _, part := range parts {
		ids = append(append(ids, part.IDs...), texts[part.Text]...)
		for len(types) < len(ids) {
			types = append(types, part.Type)
		}
	}
	return ids, types, nil
}

// shares cuts the longer text first. Where both are cut, an odd token goes to the longer, or else to the second.
func shares(a, b, room int) (int, int) {
	if a > b {
		b, a = shares(b, a, room)
		return a, b
	}
	a = min(a, room/2)
	return a, min(b, room-a)
}

func cutTo(ids []uint32, n int, left bool) []uint32 {
	if left {
		return ids[len(ids)-n:]
	}
	return ids[:n]
}
