package text

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/chat"
)

const (
	messagesField, conversationsField = "messages", "conversations"
	promptField, completionField      = "prompt", "completion"
	toolsField, argumentsField        = "tools", "chat_template_kwargs"
	systemField                       = "system"
	labelsField                       = "labels"
	// noLoss is the label that PyTorch's cross-entropy ignores.
	noLoss = -100
)

var chatSpec = op.Spec{
	Name: "text.chat", Kind: op.Map, Traits: op.Traits{Deterministic: true, Cost: 10},
	Doc: "Turns a conversation into `tokens`, the ids that transformers' `apply_chat_template` gives, and `labels`, which are -100 where there is no loss. " +
		"It reads `prompt` with `completion`, else `messages`, else ShareGPT's `conversations`; and any `tools` and `chat_template_kwargs`.",
	Params: []op.Param{
		{Name: "path", Type: op.Path, Required: true, Asset: true, FolderFiles: chat.Files, Doc: "A model's folder, or `hf://ORG/NAME`."},
		{Name: "template", Type: op.Path, Asset: true, Doc: "A Jinja file that replaces the model's chat template."},
		{
			Name: "loss", Type: op.String, Default: string(chat.Assistant), Choices: []string{string(chat.Assistant), string(chat.Last), string(chat.All)},
			Doc: "The tokens that carry loss: those of the assistant's turns, of its last turn, or all.",
		},
		{
			Name: "max_length", Type: op.Int, Min: new(0.0), Max: new(float64(math.MaxInt32)),
			Doc: "Keep only this many tokens, from the start. Without it, or with 0, nothing is cut.",
		},
		{Name: "date", Type: op.String, Doc: "The day that a template prints as today, such as `2025-01-31`. The default is the day on which the run first started, in UTC."},
	},
	Reads: []op.Port{{Field: messagesField}},
	Writes: []op.Port{
		{Field: tokensField, Type: record.TensorType(record.Int64, record.Tokens, record.AnyDim)},
		{Field: labelsField, Type: record.TensorType(record.Int64, record.NoRole, record.AnyDim)},
	},
}

func chatOperator() op.Operator {
	formats := new(chatFiles)
	return op.Operator{Spec: chatSpec, Bind: func(cfg op.Config) (*op.Step, error) {
		if cfg.Batched {
			return nil, errors.New("it works on single conversations, so put it before `batch`")
		}
		k := &chatKernel{id: cfg.ID, field: cfg.Field, maxLength: cfg.Params.Int("max_length")}
		reads, err := k.reads(cfg.In)
		if err != nil {
			return nil, err
		}
		spec := chatSpec
		spec.Reads, cfg.Field = nil, "" // A sample has only some of them.
		step, err := op.NewStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		if k.format, step.Assets, err = formats.get(cfg); err != nil {
			return nil, err
		}
		if k.format.Default == nil && k.format.ToolUse == nil && !slices.Contains(reads, completionField) {
			return nil, &op.ParamError{Name: "path", Err: chat.ErrNoTemplate}
		}
		k.format.Loss = chat.Loss(cfg.Params.String("loss"))
		if k.format.PrintsDate() || cfg.Params.Has("date") {
			if k.format.Now, err = dateOf(cfg); err != nil {
				return nil, err
			}
			step.Assets += k.format.Now.Format(time.DateOnly)
		}
		step.Reads, step.Kernel, step.Spell = reads, k, k.format.Model.Spell
		step.Padding = map[string]float64{tokensField: 0, labelsField: noLoss}
		return step, nil
	}}
}

// dateOf pins today's date as a branch's commit is, so that it holds on every worker and after a resume.
func dateOf(cfg op.Config) (time.Time, error) {
	text := cfg.Params.String("date")
	if !cfg.Params.Has("date") {
		text = cfg.Revisions.Pin("today", time.Now().UTC().Format(time.DateOnly))
	}
	date, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return date, op.BadParam("date", "must be like 2025-01-31, not %q", text)
	}
	return date, nil
}

type chatKernel struct {
	id string
	// field is the only one to take messages from, if the step names it.
	field     string
	format    chat.Format
	maxLength int
	encoders  sync.Pool
}

// reads lists the fields that the step reads of those that the samples may have.
func (k *chatKernel) reads(in record.Schema) ([]string, error) {
	absent := func(name string) bool {
		_, ok := in.Lookup(name)
		return !ok
	}
	reads := []string{k.field}
	if k.field == "" {
		reads = slices.DeleteFunc([]string{messagesField, conversationsField}, absent)
		if !absent(conversationsField) && !absent(systemField) {
			reads = append(reads, systemField)
		}
		if !absent(promptField) && !absent(completionField) {
			reads = append(reads, promptField, completionField)
		}
	} else if absent(k.field) {
		return nil, op.Unknown("field", k.field, in.Names())
	}
	if len(reads) == 0 {
		return nil, noConversation(in.Names())
	}
	return append(reads, slices.DeleteFunc([]string{toolsField, argumentsField}, absent)...), nil
}

func noConversation(fields []string) error {
	return fmt.Errorf("there is no conversation among the fields %q; it must be in `messages`, in `conversations`, in `prompt` and "+
		"`completion`, or in the one that the step's `field` names", fields)
}

func (k *chatKernel) row(it *op.Item) (chat.Row, error) {
	get := func(name string) *record.Value {
		if v := it.Get(name); v != nil && v.Kind != record.Null {
			return v
		}
		return nil
	}
	row := chat.Row{Tools: get(toolsField), Arguments: get(argumentsField)}
	if k.field != "" {
		row.Messages = get(k.field)
	} else if prompt, completion := get(promptField), get(completionField); prompt != nil && completion != nil {
		row.Prompt, row.Completion = prompt, completion
	} else if row.Messages = get(messagesField); row.Messages == nil {
		row.Messages, row.System = get(conversationsField), get(systemField)
	}
	if row.Messages != nil || row.Prompt != nil {
		return row, nil
	}
	var present []string
	for _, f := range it.Fields {
		if f.Value.Kind != record.Null {
			present = append(present, f.Name)
		}
	}
	return row, noConversation(present)
}

// Run implements op.Kernel.
func (k *chatKernel) Run(ctx context.Context, c *op.Chunk) error {
	tokens := k.format.Model.Encoder()
	defer tokens.Release()
	encoder, ok := k.encoders.Get().(*chat.Encoder)
	if !ok {
		encoder = new(chat.Encoder)
	}
	defer k.encoders.Put(encoder)
	return op.Each(k.id, func(c *op.Chunk, it *op.Item) error {
		if err := ctx.Err(); err != nil {
			return op.Transient(err)
		}
		row, err := k.row(it)
		if err != nil {
			return err
		}
		// A conversation's text, ids and offsets take about this much for each of its bytes.
		if err := c.Reserve(16 * int64(row.Size())); err != nil {
			return err
		}
		ids, loss, err := encoder.Encode(&k.format, tokens, row)
		if errors.Is(err, chat.ErrNoTemplate) {
			return op.Fatal(err)
		} else if err != nil {
			return err
		}
		return k.store(c, it, ids, loss)
	}).Run(ctx, c)
}

func (k *chatKernel) store(c *op.Chunk, it *op.Item, ids []uint32, loss []bool) error {
	first := slices.Index(loss, true)
	if first < 0 {
		return errors.New(`no token carries loss, as the chat template shows no text of a message with the role "assistant" ` +
			"and a weight other than 0")
	}
	if k.maxLength > 0 {
		if first >= k.maxLength {
			return fmt.Errorf("no token with loss is left, as the first is number %d and max_length is %d; raise that, or skip such "+
				"samples with on_error", first+1, k.maxLength)
		}
		ids = ids[:min(len(ids), k.maxLength)]
	}
	tokens := c.Output(it, tokensField, record.Int64, record.Tokens, record.Dims(len(ids)))
	labels := c.Output(it, labelsField, record.Int64, record.NoRole, record.Dims(len(ids)))
	tokensOut, labelsOut := record.Elements[int64](tokens), record.Elements[int64](labels)
	for i, id := range ids {
		label := int64(noLoss)
		if loss[i] {
			label = int64(id)
		}
		tokensOut[i], labelsOut[i] = int64(id), label
	}
	it.Set(tokensField, tokens)
	it.Set(labelsField, labels)
	return nil
}
