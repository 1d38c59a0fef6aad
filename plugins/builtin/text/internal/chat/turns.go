package chat

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/ardanlabs/jinja"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/template"
)

const ownTemplate = "give a `template` that marks the assistant's text with {% generation %}"

// markedSpans takes the spans that the template has marked, from this message on.
func (e *Encoder) markedSpans(from int) error {
	spans, next := e.whole.Spans, 0
	if len(spans) > 1 {
		before, err := e.marksBefore(from)
		if err != nil {
			return err
		}
		next = min(before, len(spans)-1)
	}
	e.spans = e.spans[:0]
	for i := from; i < len(e.messages); i++ {
		if !isMasked(e.messages[i]) {
			continue
		}
		start, err := e.marksBefore(i)
		if err != nil {
			return err
		}
		end, err := e.marksBefore(i + 1)
		if err != nil {
			return err
		}
		if start < next || end <= start || end > len(spans) {
			return fmt.Errorf("message %d has a weight of 0, but the chat template does not mark it apart from the other turns", i)
		}
		e.spans, next = append(e.spans, spans[next:start]...), end
	}
	e.spans = append(e.spans, spans[next:]...)
	return nil
}

// marksBefore counts the spans that the template marks in the first n messages.
func (e *Encoder) marksBefore(n int) (int, error) {
	switch n {
	case 0:
		return 0, nil
	case len(e.messages):
		return len(e.whole.Spans), nil
	}
	err := e.renderPart(e.messages[:n], false)
	return len(e.part.Spans), err
}

// turnSpans finds the assistant's turns from this message on, by rendering the conversation up to each.
func (e *Encoder) turnSpans(from int) error {
	e.spans = e.spans[:0]
	for i := from; i < len(e.messages); i++ {
		if !isAssistant(e.messages[i]) || isMasked(e.messages[i]) {
			continue
		}
		end, err := e.turnEnd(i)
		if err != nil {
			return err
		}
		start, err := e.turnStart(i)
		if err != nil {
			return err
		}
		e.spans = append(e.spans, [2]int{min(start, end), end})
	}
	return nil
}

func (e *Encoder) turnEnd(i int) (int, error) {
	upTo, err := e.prefix(i+1, false)
	if err != nil {
		return 0, err
	}
	end, ok := e.startsWhole(upTo)
	switch {
	case ok:
		return end, nil
	case i == e.lastTurn():
		return 0, fmt.Errorf("the chat template rewrites the assistant's last turn, message %d, once others follow it, so its "+
			`loss is unknown; end the conversation there and use loss="last", or %s`, i, ownTemplate)
	}
	return 0, rewriteError(i + 1)
}

func rewriteError(message int) error {
	return fmt.Errorf("the chat template rewrites the turns before message %d once others follow them, so their loss is "+
		`unknown; use loss="last", or %s`, message, ownTemplate)
}

func (e *Encoder) turnStart(i int) (int, error) {
	before, err := e.prefix(i, true)
	if err != nil && i == 0 { // Few templates take no messages.
		return e.probe(i)
	}
	if err != nil || len(before.rest) == 0 {
		return before.shared, err
	}
	prompt := slices.Concat(e.whole.Text[:before.shared], before.rest)
	if e.keepsHistory(i) {
		// Only the generation prompt has more than the turn does, such as <think>. They may part inside such a token.
		return e.Model.TokenStart(prompt, before.shared), nil
	}
	if e.Loss == Last {
		return e.probe(i)
	}
	return 0, rewriteError(i)
}

// prefix is the text of a conversation's first messages: the whole text up to shared, and then a rest that differs.
type prefix struct {
	shared int
	rest   []byte
}

// prefix renders the first n messages, if the renders so far do not tell their text. The result is good until
// the next render.
func (e *Encoder) prefix(n int, prompt bool) (prefix, error) {
	if n == len(e.messages) && !prompt {
		return prefix{shared: len(e.whole.Text)}, nil
	}
	end, known := e.whole.Prefix(n)
	tail, hasTail := e.whole.Tail()
	if prompt {
		tail, hasTail = e.promptTail, e.hasPromptTail
	}
	if known && hasTail {
		return e.compare(end, tail), nil
	}
	if err := e.renderPart(e.messages[:n], prompt); err != nil {
		return prefix{}, err
	}
	if tail, ok := e.part.Tail(); ok && known && prompt {
		e.promptTail, e.hasPromptTail = append(e.promptTail[:0], tail...), true
	}
	return e.compare(0, e.part.Text), nil
}

// compare takes a text that is the whole one up to at, and then rest.
func (e *Encoder) compare(at int, rest []byte) prefix {
	n := len(rest)
	if !bytes.HasPrefix(e.whole.Text[at:], rest) {
		n = commonPrefix(e.whole.Text[at:], rest)
	}
	return prefix{at + n, rest[n:]}
}

func (e *Encoder) renderPart(messages []template.Value, prompt bool) error {
	if err := e.renderer.Render(&e.part, messages, prompt); err != nil {
		return fmt.Errorf("the loss is found by rendering the first %d messages, for which the chat template fails at %w; %s",
			len(messages), err, ownTemplate)
	}
	return nil
}

// startsWhole returns where p ends, if the whole text starts with it. An eos_token that the template puts after
// the last turn, whichever that is, does not count.
func (e *Encoder) startsWhole(p prefix) (end int, ok bool) {
	eos := []byte(e.Model.specials["eos_token"])
	if len(p.rest) == 0 {
		return p.shared, true
	}
	end = p.shared + len(p.rest) - len(eos)
	return end, bytes.HasSuffix(eos, p.rest) && end >= 0 && bytes.HasPrefix(eos, e.whole.Text[end:p.shared]) &&
		bytes.HasSuffix(e.whole.Text, eos)
}

// keepsHistory reports whether the first n messages have the same text whether or not the others follow.
func (e *Encoder) keepsHistory(n int) bool {
	history, err := e.prefix(n, false)
	if err != nil {
		return false
	}
	_, ok := e.startsWhole(history)
	return ok
}

// probe returns where the text of message i starts, by seeing what another content changes.
func (e *Encoder) probe(i int) (int, error) {
	const mark = "\U0010FFFD" // a private character
	content := jinja.NewString(mark)
	if e.messages[i].AsDict().Data["content"].IsList() {
		content = jinja.FromGoValue([]any{map[string]any{"type": "text", "text": mark}})
	}
	if err := e.renderPart(append(e.messages[:i:i], newMessage("assistant", content)), false); err != nil {
		return 0, err
	}
	p := e.compare(0, e.part.Text)
	if at := bytes.Index(e.part.Text, []byte(mark)); at >= 0 && at <= p.shared {
		return at, nil
	}
	return 0, fmt.Errorf("the chat template does not show where message %d starts; %s", i, ownTemplate)
}
