//go:build unix

package cedar

import (
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
)

// boundStep is a step that gets whole samples. For a Wasm module the engine does this part.
type boundStep struct {
	*step
	spec  op.Spec
	names op.Config // the step's `field` and `fields`
}

func (s *server) run(run *pluginrpc.Run) (response pluginrpc.Response, err error) {
	frame, err := s.memory.View(run.Size)
	if err != nil {
		return response, err
	}
	samples, err := record.Unmarshal(frame)
	if err != nil {
		return response, err
	}
	var reply []record.Entry
	for i := range samples {
		results := samples[i : i+1]
		for position, id := range run.Steps {
			if results, err = s.steps[id].applyTo(results[0], position < len(run.Steps)-1); err != nil {
				response.Failures = append(response.Failures, pluginrpc.Failure{Index: i, Step: position, Error: err.Error()})
			}
			if len(results) == 0 {
				break
			}
		}
		for _, result := range results {
			fields := result.Fields
			if run.Reply != nil {
				fields = slices.DeleteFunc(fields, func(f record.Field) bool { return !slices.Contains(run.Reply, f.Name) })
			}
			reply = append(reply, record.Entry{Sample: Sample{Fields: fields}, Origin: uint32(i)})
		}
	}
	response.Table, response.End, err = s.write(reply, run.Size)
	return response, err
}

// write puts payloads after offset start, and then their table.
func (s *server) write(reply []record.Entry, start int) (table, end int, err error) {
	align := func(offset int) int { return (offset + 7) &^ 7 }
	memory, err := s.memory.Reserve(align(start) + record.FrameSize(reply) + 8)
	if err != nil {
		return 0, 0, err
	}
	table = start
	encoded := record.AppendTable(nil, reply, func(data []byte) uint64 {
		offset := align(table)
		table = offset + copy(memory[offset:], data)
		return uint64(offset)
	})
	return table, table + copy(memory[table:], encoded), nil
}

// applyTo returns whole samples. If another step follows, they are copies, since it may write to
// them and a result may be a constant.
func (b boundStep) applyTo(s Sample, followed bool) ([]Sample, error) {
	input, err := b.input(s)
	if err != nil {
		return nil, err
	}
	results, err := b.run(nil, &input)
	for i, result := range results {
		if b.spec.Kind == op.Filter {
			return []Sample{s}, nil
		}
		if followed {
			result = result.Clone()
		}
		results[i] = Sample{Key: s.Key, Seed: s.Seed, Fields: result.Fields}
		if b.spec.Opaque {
			continue
		}
		results[i].Fields = slices.Clone(s.Fields)
		for _, port := range b.spec.Writes {
			name, after := b.names.NameOf(b.spec, port), result.Get(port.Field)
			if after == nil {
				continue
			}
			if before := input.Get(port.Field); port.SameType && !after.Type().Equal(before.Type()) {
				return nil, fmt.Errorf("field %q was %s and is now %s, but the operator declares SameShape", name, before.Type(), after.Type())
			}
			results[i].Set(name, *after)
		}
	}
	return results, err
}

// input is what the operator sees of a sample.
func (b boundStep) input(s Sample) (Sample, error) {
	if b.spec.Opaque {
		return s, nil
	}
	item, input := op.Item{Sample: s}, Sample{Key: s.Key, Seed: s.Seed}
	for _, port := range b.spec.Reads {
		name := b.names.NameOf(b.spec, port)
		if port.Optional && absent(s.Get(name)) {
			continue
		}
		v, err := item.Need(name)
		if err != nil {
			return input, err
		}
		if v.Type().Conflicts(port.Type) || v.Kind == record.Null && port.Kind != record.Null {
			return input, op.Mismatch(name, v.Type(), port.Type)
		}
		input.Set(port.Field, *v)
	}
	return input, nil
}
