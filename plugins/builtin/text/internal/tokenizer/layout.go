package tokenizer

import "fmt"

// MaxLength is the most tokens that a Layout may pad to.
const MaxLength = 1 << 24

// Layout is how a text's ids are cut, framed and padded.
type Layout struct {
	Before, After []uint32
	// MaxLength, unless it is 0, bounds the length with Before and After, which are never cut.
	MaxLength int
	CutLeft   bool
	// A shorter result is padded to PadTo.
	PadTo    int
	PadLeft  bool
	PadID    uint32
	PadType  uint32
	HasPadID bool
}

// A file's lengths are those of the last call before it was saved, so only its sides and its pad are read.
type truncation struct {
	Direction string
}

type padding struct {
	Direction string
	ID        uint32 `json:"pad_id"`
	Type      uint32 `json:"pad_type_id"`
}

type postProcessor struct {
	Type         string
	Processors   []postProcessor
	TrimOffsets  bool   `json:"trim_offsets"`
	Cls, Sep     [2]any // a token and its id
	Single, Pair []templatePiece
	Special      map[string]struct{ IDs []uint32 } `json:"special_tokens"`
}

func (f *File) layout() (l Layout, err error) {
	if t := f.Truncation; t != nil {
		l.CutLeft = t.Direction == "Left"
	}
	if p := f.Padding; p != nil {
		l.PadLeft, l.PadID, l.HasPadID = p.Direction == "Left", p.ID, true
		l.PadType = p.Type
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
