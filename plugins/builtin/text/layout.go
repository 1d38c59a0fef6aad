package text

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/tokenizer"
)

// layoutOf is the file's layout, changed by the parameters that were given.
func layoutOf(t *tokenizer.Tokenizer, p op.Params) (tokenizer.Layout, error) {
	l := t.Layout
	if !p.Bool("special_tokens") {
		l.Before, l.After = nil, nil
	}
	start, err := idsOf(t, "start", p.Strings("start")...)
	if err != nil {
		return l, err
	}
	end, err := idsOf(t, "end", p.Strings("end")...)
	if err != nil {
		return l, err
	}
	l.Before, l.After = slices.Concat(start, l.Before), slices.Concat(l.After, end)
	l.MaxLength, l.PadTo = p.Int("max_length"), p.Int("pad_to")
	if added := len(l.Before) + len(l.After); l.MaxLength > 0 && l.MaxLength <= added {
		return l, op.BadParam("max_length", "is %d, which leaves no room for text beside %d special tokens", l.MaxLength, added)
	}
	if p.Has("truncate") {
		l.CutLeft = p.String("truncate") == "left"
	}
	if p.Has("pad_token") {
		pad, err := idsOf(t, "pad_token", p.String("pad_token"))
		if err != nil {
			return l, err
		}
		l.PadID, l.HasPadID = pad[0], true
	}
	if l.PadTo > 0 && !l.HasPadID {
		return l, op.BadParam("pad_to", "needs a `pad_token`, as the file names none")
	}
	return l, nil
}

// pairOf is the file's template for two texts, changed by the parameters that layoutOf has checked.
func pairOf(t *tokenizer.Tokenizer, p op.Params) ([]tokenizer.Part, error) {
	parts, err := t.PairParts()
	if err != nil {
		return nil, &op.ParamError{Name: "pair", Err: err}
	}
	if !p.Bool("special_tokens") {
		parts = slices.DeleteFunc(parts, func(part tokenizer.Part) bool { return part.Text == 0 })
	}
	start, _ := idsOf(t, "start", p.Strings("start")...)
	end, _ := idsOf(t, "end", p.Strings("end")...)
	parts = slices.Concat([]tokenizer.Part{{IDs: start}}, parts, []tokenizer.Part{{IDs: end, Type: parts[len(parts)-1].Type}})
	if most, added := p.Int("max_length"), tokenizer.SpecialTokens(parts); most > 0 && most < added+2 {
		return nil, op.BadParam("max_length", "is %d, which leaves no room for two texts beside %d special tokens", most, added)
	}
	return parts, nil
}

func idsOf(t *tokenizer.Tokenizer, param string, tokens ...string) ([]uint32, error) {
	ids := make([]uint32, len(tokens))
	for i, token := range tokens {
		var ok bool
		if ids[i], ok = t.ID(token); !ok {
			return nil, op.BadParam(param, "has an %w", op.Unknown("token", token, t.Added()))
		}
	}
	return ids, nil
}
