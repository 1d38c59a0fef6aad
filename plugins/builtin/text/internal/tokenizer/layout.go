package tokenizer

import (
	"errors"
	"fmt"
)

// MaxLength is the most tokens that a Layout may pad to.
const MaxLength = 1 << 24

// Layout is how a text's ids are cut, framed and padded.
type Layout struct {
	Before, After []uint32
	// MaxLength, unless it is 0, bounds the length with Before and After, which are never cut.
	MaxLength int
	CutLeft   bool
	// A shorter result is padded to PadTo, and then to a multiple of PadMultiple. Either may be 0.
	PadTo, PadMultiple int
	PadLeft            bool
	PadID              uint32
	HasPadID           bool
}

// Padded is the length of a result of n tokens.
func (l *Layout) Padded(n int) int {
	target := n
	if l.PadTo > 0 {
		target = l.PadTo
	}
	if l.PadMultiple > 0 {
		target = (target + l.PadMultiple - 1) / l.PadMultiple * l.PadMultiple
	}
	return max(n, target)
}

type truncation struct {
	MaxLength uint32 `json:"max_length"`
	Direction string
	Strategy  string
}

type padding struct {
	Strategy  any // "BatchLongest", or {"Fixed": length}
	Direction string
	Multiple  uint32 `json:"pad_to_multiple_of"`
	ID        uint32 `json:"pad_id"`
}

type postProcessor struct {
	Type       string
	Processors []postProcessor
	Cls, Sep   [2]any // a token and its id
	Single     []struct{ SpecialToken *struct{ ID string } }
	Special    map[string]struct{ IDs []uint32 } `json:"special_tokens"`
}

func (f *file) layout() (l Layout, err error) {
	if t := f.Truncation; t != nil {
		if t.Strategy == "OnlySecond" {
			return l, errors.New(`the truncation strategy "OnlySecond" is not supported`)
		}
		l.MaxLength, l.CutLeft = int(t.MaxLength), t.Direction == "Left"
	}
	if p := f.Padding; p != nil {
		strategy, _ := p.Strategy.(map[string]any)
		fixed, _ := strategy["Fixed"].(float64)
		if fixed < 0 || fixed > MaxLength || p.Multiple > MaxLength {
			return l, fmt.Errorf("its padding is past the limit of %d tokens", MaxLength)
		}
		l.PadTo, l.PadMultiple, l.PadLeft, l.PadID, l.HasPadID = int(fixed), int(p.Multiple), p.Direction == "Left", p.ID, true
	}
	if f.PostProcessor != nil {
		err = l.frame(*f.PostProcessor)
	}
	return l, err
}

// frame adds the special tokens of p.
func (l *Layout) frame(p postProcessor) error {
	if p.Type != "Sequence" && p.Type != "ByteLevel" && len(l.Before)+len(l.After) > 0 {
		return fmt.Errorf("the post-processor %q after another that adds tokens is not supported", p.Type)
	}
	switch p.Type {
	case "ByteLevel": // It changes only offsets.
	case "Sequence":
		for _, part := range p.Processors {
			if err := l.frame(part); err != nil {
				return err
			}
		}
	case "BertProcessing", "RobertaProcessing":
		cls, hasCls := p.Cls[1].(float64)
		sep, hasSep := p.Sep[1].(float64)
		if !hasCls || !hasSep || min(cls, sep) < 0 || max(cls, sep) >= 1<<32 {
			return fmt.Errorf("the post-processor %q lacks the id of cls or sep", p.Type)
		}
		l.Before, l.After = []uint32{uint32(cls)}, []uint32{uint32(sep)}
	case "TemplateProcessing":
		return l.template(p)
	default:
		return fmt.Errorf("the post-processor %q is not supported", p.Type)
	}
	return nil
}

func (l *Layout) template(p postProcessor) error {
	side, texts := &l.Before, 0
	for _, piece := range p.Single {
		if piece.SpecialToken == nil {
			side, texts = &l.After, texts+1
			continue
		}
		special, ok := p.Special[piece.SpecialToken.ID]
		if !ok {
			return fmt.Errorf("the post-processor's template has %.40q, which its special_tokens lack", piece.SpecialToken.ID)
		}
		if *side = append(*side, special.IDs...); len(*side) > MaxLength {
			return fmt.Errorf("the post-processor's template is past the limit of %d tokens", MaxLength)
		}
	}
	if texts != 1 {
		return fmt.Errorf("a post-processor template that has the text %d times is not supported", texts)
	}
	return nil
}
