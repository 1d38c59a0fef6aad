package chat

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/template"
)

// Row has the fields of a sample that make a conversation. Those that it lacks are nil.
type Row struct {
	// Either Messages is set, or Prompt and Completion are.
	Messages, Prompt, Completion *record.Value
	Tools, Arguments             *record.Value
	// System is the system's text, where ShareGPT has it beside the messages.
	System *record.Value
}

// Size is the number of bytes in the fields.
func (row Row) Size() (size int) {
	for _, v := range []*record.Value{row.Messages, row.Prompt, row.Completion, row.Tools, row.Arguments, row.System} {
		if v != nil {
			size += v.Size()
		}
	}
	return size
}

// convertOrParse also takes JSON text, or a list of such, as tables have for values that no one type describes.
func convertOrParse(v *record.Value) (template.Value, error) {
	if v == nil || v.Kind == record.String && len(v.Data) == 0 {
		return jinja.None(), nil
	}
	converted, err := convert(v)
	if err == nil && v.Kind == record.String {
		return template.ParseJSON(converted.AsString())
	}
	for i := 0; err == nil && v.Kind == record.List && i < len(v.Items); i++ {
		if item := &converted.AsList().Items[i]; v.Items[i].Kind == record.String {
			*item, err = template.ParseJSON(item.AsString())
		}
	}
	return converted, err
}

// appendMessages converts a list of messages.
func appendMessages(messages []template.Value, list *record.Value) ([]template.Value, error) {
	converted, err := convertOrParse(list)
	if err != nil {
		return nil, fmt.Errorf("the messages must be objects, or JSON text, but %w", err)
	}
	if !converted.IsList() {
		return nil, errors.New(`the messages must be a list of objects with "role" and "content"`)
	}
	if converted.AsList().Len() == 0 {
		return nil, errors.New("the list of messages is empty")
	}
	for i, message := range converted.AsList().Items {
		if list.Kind == record.List && hasBytes(list.Items[i]) {
			err = errors.New("has bytes where a string is needed")
		} else {
			err = prepare(message)
		}
		if err != nil {
			return nil, fmt.Errorf("message %d %w", len(messages), err)
		}
		messages = append(messages, message)
	}
	return messages, nil
}

// withSystem puts the row's system text first, unless the messages start with their own.
func (row Row) withSystem(messages []template.Value) ([]template.Value, error) {
	if row.System == nil || messages[0].AsDict().Data["role"].AsString() == "system" {
		return messages, nil
	}
	text, err := convert(row.System)
	if err != nil || row.System.Kind != record.String {
		return nil, errors.New("the field `system` must be the text of the system's message; rename it if it is something else")
	}
	if !text.IsTruthy() {
		return messages, nil
	}
	return slices.Insert(messages, 0, newMessage("system", text)), nil
}

func newMessage(role string, content template.Value) template.Value {
	message := jinja.NewDict()
	message.AsDict().Set("role", jinja.NewString(role))
	message.AsDict().Set("content", content)
	return message
}

func hasBytes(message record.Value) bool {
	for name, member := range message.Members() {
		if member.Kind == record.Bytes && slices.Contains([]string{"role", "content", "from", "value"}, name) {
			return true
		}
	}
	return false
}

// shareGPTRoles has the role for each speaker. Templates drop a role that they do not know, without a word.
var shareGPTRoles = map[string]string{
	"human": "user", "user": "user", "gpt": "assistant", "assistant": "assistant", "system": "system",
	"observation": "tool", "tool": "tool",
}

// prepare changes a message as TRL and transformers do before a template sees it.
func prepare(message template.Value) error {
	if !message.IsDict() {
		return errors.New(`is no object with "role" and "content"`)
	}
	d := message.AsDict()
	// Tables give each message the members of all, as nulls. Those further in stay, as they do in transformers.
	remove(d, func(key string) bool { return d.Data[key].IsNone() })
	if from, ok := d.Get("from"); ok && !d.Has("role") {
		if !from.IsString() || shareGPTRoles[from.AsString()] == "" {
			return fmt.Errorf(`is from %.40s; use "human", "gpt", "system" or "tool", or give it a "role"`, from)
		}
		d.Set("role", jinja.NewString(shareGPTRoles[from.AsString()]))
		if value, ok := d.Get("value"); ok {
			d.Set("content", value)
		}
		remove(d, func(key string) bool { return key == "from" || key == "value" })
	}
	if !d.Data["role"].IsString() {
		return errors.New(`has no string in "role" or "from"`)
	}
	for _, name := range []string{"reasoning_content", "thinking", "reasoning"} {
		if reasoning, ok := d.Get(name); ok {
			if !d.Has("thinking") {
				d.Data["thinking"] = reasoning
			}
			d.Keys = slices.Insert(slices.DeleteFunc(d.Keys, func(key string) bool { return key == "thinking" }), 0, "thinking")
			d.Set("reasoning_content", reasoning)
			break
		}
	}
	return nil
}

func remove(d *jinja.Dict, unwanted func(key string) bool) {
	d.Keys = slices.DeleteFunc(d.Keys, func(key string) bool {
		if !unwanted(key) {
			return false
		}
		delete(d.Data, key)
		return true
	})
}

func isAssistant(message template.Value) bool {
	return message.AsDict().Data["role"].AsString() == "assistant"
}

// isMasked reports whether a turn of the assistant is only context, which OpenAI's format says with a weight of 0.
func isMasked(message template.Value) bool {
	weight, ok := message.AsDict().Get("weight")
	return ok && isAssistant(message) && !weight.IsTruthy()
}

// checkWeights refuses a weight that labels cannot express.
func checkWeights(messages []template.Value) error {
	for i, message := range messages {
		weight, ok := message.AsDict().Get("weight")
		if !ok || !isAssistant(message) {
			continue
		}
		if weight.IsString() || !slices.Contains([]string{"0", "1", "0.0", "1.0", "False", "True"}, weight.String()) {
			return fmt.Errorf("message %d has the weight %.40s, but it must be the number 0, for no loss, or 1", i, weight)
		}
	}
	return nil
}

// contentHint names the first message whose content is no string, which is why most templates fail.
func contentHint(messages []template.Value) string {
	for i, message := range messages {
		if content, ok := message.AsDict().Get("content"); !ok {
			return fmt.Sprintf(`; message %d has no content, so try "" there`, i)
		} else if !content.IsString() {
			return fmt.Sprintf("; the content of message %d is no string, so try one there", i)
		}
	}
	return ""
}

// callArguments are apply_chat_template's own, which no template sees.
var callArguments = strings.Fields(`messages conversation chat_template add_generation_prompt continue_final_message tokenize padding
	truncation max_length return_tensors return_dict return_assistant_tokens_mask tokenizer_kwargs sanitize_control_tokens`)

// addVariables adds the row's tools, and then its chat_template_kwargs.
func (row Row) addVariables(variables map[string]template.Value) error {
	tools, err := convertOrParse(row.Tools)
	if err != nil {
		return fmt.Errorf("the tools must be objects, or JSON text, but %w", err)
	}
	if !tools.IsTruthy() { // Llama's templates would announce an empty list.
		tools = jinja.None()
	}
	variables["tools"], variables["documents"] = tools, jinja.None()
	arguments, err := convertOrParse(row.Arguments)
	switch {
	case err != nil:
		return fmt.Errorf("chat_template_kwargs must be an object, or JSON text, but %w", err)
	case arguments.IsDict():
		for _, name := range arguments.AsDict().Keys {
			if slices.Contains(callArguments, name) {
				return fmt.Errorf("%s in chat_template_kwargs is not supported", name)
			}
			variables[name] = arguments.AsDict().Data[name]
		}
	case !arguments.IsNone():
		return errors.New("chat_template_kwargs must be an object")
	}
	for _, name := range []string{"tools", "documents"} {
		v := variables[name]
		if !v.IsNone() && (!v.IsList() || slices.ContainsFunc(v.AsList().Items, func(item template.Value) bool { return !item.IsDict() })) {
			return fmt.Errorf("the %s must be a list of objects", name)
		}
	}
	return nil
}
