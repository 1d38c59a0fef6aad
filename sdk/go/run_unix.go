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
	field string // empty if the operator is opaque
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
	input := s
	if b.field != "" {
		item := op.Item{Sample: s}
		v, err := item.Need(b.field)
		if err != nil {
			return nil, err
		}
		if want := b.spec.Reads[0].Type; v.Type().Conflicts(want) || v.Kind == record.Null && want.Kind != record.Null {
			return nil, op.Mismatch(b.field, v.Type(), want)
		}
		input.Fields = []record.Field{{Name: b.field, Value: *v}}
	}
	results, err := b.run(nil, &input)
	for i, result := range results {
		if b.spec.Kind == op.Filter {
			return []Sample{s}, nil
		}
		if followed {
			result = result.Clone()
		}
		if b.field != "" {
			before, after := input.Fields[0].Value, result.Fields[0].Value
			if b.spec.Writes[0].SameType && !after.Type().Equal(before.Type()) {
				return nil, fmt.Errorf("field %q was %s and is now %s, but the operator declares SameShape", b.field, before.Type(), after.Type())
			}
			result.Fields = slices.Clone(s.Fields)
			result.Set(b.field, after)
		}
		results[i] = Sample{Key: s.Key, Seed: s.Seed, Fields: result.Fields}
	}
	return results, err
}
