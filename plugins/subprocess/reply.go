package subprocess

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
)

// replyMemory is the shared memory up to a reply's end.
func (p *process) replyMemory(response pluginrpc.Response) ([]byte, error) {
	if response.Table < 0 || response.End <= response.Table {
		return nil, fmt.Errorf("its table at offset %d is not before its end at %d", response.Table, response.End)
	}
	return p.memory.View(response.End)
}

func (k *kernel) readReply(p *process, response pluginrpc.Response, c *op.Chunk, items []*op.Item) error {
	memory, err := p.replyMemory(response)
	if err != nil {
		return err
	}
	entries, err := p.decoder.Decode(memory[response.Table:], memory)
	if err != nil {
		return err
	}
	return k.apply(entries, response.Failures, c, items)
}

// apply copies a reply's results out of shared memory, into the items that they came from.
func (k *kernel) apply(entries []record.Entry, failures []pluginrpc.Failure, c *op.Chunk, items []*op.Item) error {
	for _, f := range failures {
		if f.Index < 0 || f.Index >= len(items) || f.Step < 0 || f.Step >= len(k.steps) {
			return fmt.Errorf("it fails sample %d in step %d, which is out of range", f.Index, f.Step)
		}
		err := errors.New(f.Error)
		if f.Transient {
			err = op.Transient(err)
		}
		items[f.Index].Fail(k.steps[f.Step].id, err)
	}
	for i, it := range items {
		count := 0
		for count < len(entries) && int(entries[count].Origin) == i {
			count++
		}
		if it.Live() {
			if err := k.applyOne(entries[:count], c, it); err != nil {
				return fmt.Errorf("sample %d: %w", i, err)
			}
		}
		entries = entries[count:]
	}
	if len(entries) > 0 {
		return fmt.Errorf("origin %d is out of range or out of order", entries[0].Origin)
	}
	return nil
}

func (k *kernel) applyOne(results []record.Entry, c *op.Chunk, it *op.Item) error {
	for i := range results {
		for _, name := range k.reply {
			if results[i].Get(name) == nil && slices.Contains(k.promised, name) {
				return fmt.Errorf("it lacks the field %q", name)
			}
		}
	}
	switch {
	case k.steps[0].spec.Kind == op.FlatMap:
		it.Children = make([]record.Sample, len(results))
		for i := range results {
			if k.reply != nil {
				it.Children[i].Fields = it.Share().Fields
			}
			k.merge(&it.Children[i], &results[i], func(_ string, v record.Value) record.Value { return v.CloneWith(c.Alloc) })
		}
	case len(results) == 1:
		k.merge(&it.Sample, &results[0], func(name string, v record.Value) record.Value {
			if v.Kind != record.Tensor || len(v.Data) == 0 {
				return v.CloneWith(c.Alloc)
			}
			out := c.Output(it, name, v.DType, v.Role, v.Shape)
			copy(out.Data, v.Data)
			return out
		})
	case len(results) == 0 && k.filters:
		it.Dropped = true
	default:
		return fmt.Errorf("it has %d results instead of one", len(results))
	}
	return nil
}

func (k *kernel) merge(into *record.Sample, result *record.Entry, keep func(string, record.Value) record.Value) {
	if k.reply == nil {
		into.Fields = into.Fields[:0]
	}
	for _, f := range result.Fields {
		if k.reply == nil || k.withTargets || slices.Contains(k.reply, f.Name) {
			into.Set(f.Name, keep(f.Name, f.Value))
		}
	}
}
