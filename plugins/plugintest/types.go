package plugintest

import (
	"context"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

func (t *trial) checkTypes(context.Context) error {
	for i, input := range t.inputs {
		for _, output := range t.first[i].samples {
			err := t.checkWrites(input, output)
			if err == nil && (!t.Opaque || t.Kind == op.Filter) {
				err = t.checkUntouched(input, output)
			}
			if err != nil {
				return fmt.Errorf("on %s, %w\nThe engine checks and plans a pipeline by what its steps declare.\n"+
					"Change the declaration, or the result", input.Key, err)
			}
		}
	}
	return nil
}

func (s *step) checkWrites(input, output record.Sample) error {
	for _, port := range s.spec.Writes {
		name := s.cfg.NameOf(s.spec, port)
		before, after := input.Get(name), output.Get(name)
		switch {
		case port.Optional && (before == nil || before.Kind == record.Null):
		case after == nil:
			return fmt.Errorf("field %q is declared as written, but is missing", name)
		case port.SameType && before != nil && after.Type().Conflicts(before.Type()):
			return fmt.Errorf("field %q is declared to keep its type and shape, but went from %s to %s", name, before.Type(), after.Type())
		case !port.SameType && after.Type().Conflicts(port.Type):
			return fmt.Errorf("field %q is declared as %s, but is %s", name, port.Type, after.Type())
		}
	}
	return nil
}

func (s *step) checkUntouched(input, output record.Sample) error {
	for _, f := range output.Fields {
		if before := input.Get(f.Name); !slices.Contains(s.Writes, f.Name) && (before == nil || !before.Equal(f.Value)) {
			return fmt.Errorf("field %q was written, but is not declared as written", f.Name)
		}
	}
	return nil
}
