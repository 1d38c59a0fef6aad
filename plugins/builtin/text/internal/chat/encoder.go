package chat

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ardanlabs/jinja"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/template"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/tokenizer"
)

// Loss says which tokens carry loss.
type Loss string

// The choices.
const (
	Assistant Loss = "assistant"
	Last      Loss = "last"
	All       Loss = "all"
)

// Format is how conversations become tokens.
type Format struct {
	Model *Model
	Templates
	Loss Loss
	Now  time.Time
}

// Encoder is one goroutine's memory. Its zero value is ready.
type Encoder struct {
	*Format
	tokens    *tokenizer.Encoder
	renderer  template.Renderer
	variables map[string]template.Value

	// The rest is of one conversation.
	messages    []template.Value
	whole, part template.Output
	// promptTail is the template's tail with a generation prompt, once a render has shown it.
	promptTail    []byte
	hasPromptTail bool
	spans         [][2]int
}

// Encode returns a row's ids, and whether each carries loss. They are good until the next use of tokens, which is
// the model's.
func (e *Encoder) Encode(f *Format, tokens *tokenizer.Encoder, row Row) (ids []uint32, loss []bool, err error) {
	e.Format, e.tokens, e.messages, e.hasPromptTail = f, tokens, e.messages[:0], false
	if row.Messages != nil {
		e.messages, err = appendMessages(e.messages, row.Messages)
		if err != nil {
			return nil, nil, err
		}
		if e.messages, err = row.withSystem(e.messages); err != nil {
			return nil, nil, err
		}
		return e.conversation(row)
	}
	if row.Prompt.Kind == record.String && row.Completion.Kind == record.String {
		return e.plainCompletion(row.Prompt.Data, row.Completion.Data)
	}
	if row.Prompt.Kind != record.List || row.Completion.Kind != record.List {
		return nil, nil, fmt.Errorf("the prompt is %s and the completion is %s, but both must be strings or both lists of messages",
			row.Prompt.Kind, row.Completion.Kind)
	}
	for _, part := range []*record.Value{row.Prompt, row.Completion} {
		if e.messages, err = appendMessages(e.messages, part); err != nil {
			return nil, nil, err
		}
	}
	return e.completion(row, len(row.Prompt.Items))
}

// render renders the whole conversation, and reports whether its template marks the loss.
func (e *Encoder) render(row Row) (marksLoss bool, err error) {
	if e.variables == nil {
		e.variables = map[string]template.Value{}
	}
	clear(e.variables)
	for name, text := range e.Model.specials {
		e.variables[name] = jinja.NewString(text)
	}
	if err := row.addVariables(e.variables); err != nil {
		return false, err
	}
	t := e.Default
	if e.ToolUse != nil && !e.variables["tools"].IsNone() {
		t = e.ToolUse
	}
	if t == nil {
		return false, ErrNoTemplate
	}
	e.renderer.Start(template.Input{Template: t, Variables: e.variables, Size: row.Size(), Now: e.Now})
	if err := e.renderer.Render(&e.whole, e.messages, false); err != nil {
		return false, fmt.Errorf("the chat template fails at %w%s", err, contentHint(e.messages))
	}
	return t.MarksLoss, nil
}

func (e *Encoder) conversation(row Row) ([]uint32, []bool, error) {
	marksLoss, err := e.render(row)
	if err != nil {
		return nil, nil, err
	}
	return e.encodeTurns(marksLoss, 0)
}

// encodeTurns puts loss on the assistant's turns from this message on.
func (e *Encoder) encodeTurns(marksLoss bool, from int) ([]uint32, []bool, error) {
	if e.Loss == All {
		return e.encodeAll(e.whole.Text)
	}
	err := checkWeights(e.messages)
	if err != nil {
		return nil, nil, err
	}
	if e.Loss == Last {
		from = max(from, e.lastTurn())
	}
	if marksLoss && from <= e.lastTurn() {
		err = e.markedSpans(from)
	} else {
		err = e.turnSpans(from)
	}
	if err != nil {
		return nil, nil, err
	}
	return e.tokens.EncodeSpans(e.whole.Text, e.spans)
}

// lastTurn is the number of the assistant's last message, or 0 if it has none.
func (e *Encoder) lastTurn() int {
	for i, message := range slices.Backward(e.messages) {
		if isAssistant(message) {
			return i
		}
	}
	return 0
}

func (e *Encoder) encodeAll(text []byte) ([]uint32, []bool, error) {
	ids, loss, err := e.tokens.EncodeSpans(text, nil)
	for i := range loss {
		loss[i] = true
	}
	return ids, loss, err
}

// completion encodes a conversation whose first messages are the prompt.
func (e *Encoder) completion(row Row, prompt int) ([]uint32, []bool, error) {
	marksLoss, err := e.render(row)
	if err != nil {
		return nil, nil, err
	}
	if e.Loss == All || len(e.messages) > prompt+1 || !isAssistant(e.messages[prompt]) || isMasked(e.messages[prompt]) {
		return e.encodeTurns(marksLoss, prompt)
	}
	if err := checkWeights(e.messages); err != nil {
		return nil, nil, err
	}
	before, err := e.prefix(prompt, true)
	if err != nil {
		return nil, nil, err
	}
	text := slices.Concat(e.whole.Text[:before.shared], before.rest)
	if len(before.rest) > 0 && !e.keepsHistory(prompt) {
		start, err := e.probe(prompt)
		if err != nil {
			return nil, nil, err
		}
		text = e.whole.Text[:start]
	}
	ids, loss, err := e.encodeAll(e.whole.Text)
	if err != nil {
		return nil, nil, err
	}
	promptIDs, err := e.tokens.Encode(text, &tokenizer.Layout{})
	clear(loss[:commonPrefix(ids, promptIDs)])
	return ids, loss, err
}

// plainCompletion follows TRL, which uses no template for strings.
func (e *Encoder) plainCompletion(prompt, completion []byte) ([]uint32, []bool, error) {
	eos := e.Model.specials["eos_token"]
	if eos == "" {
		return nil, nil, errors.New("a completion must end with the model's eos_token, but its tokenizer_config.json names none")
	}
	if bytes.HasSuffix(completion, []byte(eos)) {
		eos = ""
	}
	ids, err := e.encodeFramed(slices.Concat(prompt, completion, []byte(eos)))
	if err != nil {
		return nil, nil, err
	}
	ids = slices.Clone(ids)
	loss := slices.Repeat([]bool{true}, len(ids))
	if e.Loss == All {
		return ids, loss, nil
	}
	promptIDs, err := e.encodeFramed(prompt)
	clear(loss[:commonPrefix(ids, promptIDs)])
	return ids, loss, err
}

// encodeFramed adds the tokenizer's own special tokens, unless the text already starts with bos_token.
func (e *Encoder) encodeFramed(text []byte) ([]uint32, error) {
	var frame tokenizer.Layout
	if bos := e.Model.specials["bos_token"]; bos == "" || !bytes.HasPrefix(text, []byte(bos)) {
		frame.Before, frame.After = e.Model.Layout.Before, e.Model.Layout.After
	}
	return e.tokens.Encode(text, &frame)
}

func commonPrefix[T comparable](a, b []T) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
