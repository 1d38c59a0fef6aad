package op

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// NameOf is the field that one of the spec's ports stands for, after the step's `field` and `fields` keys.
func (c Config) NameOf(spec Spec, port Port) string {
	return cmp.Or(c.Fields[port.Field], spec.FieldName(port, c.Field))
}

// checkNames refuses `field` and `fields` keys that do not fit the spec.
func (c Config) checkNames(spec Spec) error {
	if c.Field != "" && len(spec.Reads) == 0 {
		return fmt.Errorf("%s reads no single field, so it takes no `field`", spec.Name)
	}
	if len(c.Fields) > 0 && spec.Opaque {
		return fmt.Errorf("%s takes the whole sample, so it takes no `fields`; put `rename` steps around it", spec.Name)
	}
	var declared []string
	for _, port := range slices.Concat(spec.Reads, spec.Writes) {
		declared = append(declared, port.Field)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Fields)) {
		switch to := c.Fields[name]; {
		case !slices.Contains(declared, name):
			slices.Sort(declared)
			return fmt.Errorf("`fields` maps the operator's names to the sample's: %w", Unknown("field", name, slices.Compact(declared)))
		case to == "" || to == record.KeyField:
			return fmt.Errorf("`fields` cannot give %q the name %q", name, to)
		case c.Field != "" && name == spec.Reads[0].Field:
			return fmt.Errorf("both `field` and `fields` rename %q; keep one of them", name)
		}
	}
	for _, ports := range [][]Port{spec.Reads, spec.Writes} {
		for i, port := range ports {
			name := c.NameOf(spec, port)
			if slices.ContainsFunc(ports[:i], func(other Port) bool { return c.NameOf(spec, other) == name }) {
				return fmt.Errorf("%s already uses the field %q for something else", spec.Name, name)
			}
		}
	}
	return nil
}

func (s *Step) bindRead(spec Spec, port Port, cfg Config) error {
	name := cfg.NameOf(spec, port)
	have, mayExist := cfg.In.Lookup(name)
	if port.Optional {
		s.Optional = append(s.Optional, name)
		// A name that the step gives and no sample can have is a slip, which would leave the real field untouched.
		if !mayExist && name == port.Field {
			return nil
		}
		if have.NotNull().Conflicts(port.Type) {
			return Mismatch(name, have.NotNull(), port.Type)
		}
	}
	s.Reads = append(s.Reads, name)
	err := Expect(cfg.In, name, port.Type)
	if !mayExist && spec.WithTargets {
		return fmt.Errorf("%w; name the field to transform with `field`", err)
	}
	return err
}

func (s *Step) bindWrite(spec Spec, port Port, cfg Config) {
	name, t := cfg.NameOf(spec, port), port.Type
	before, mayExist := cfg.In.Lookup(name)
	if port.Optional && !mayExist {
		return
	}
	s.Writes = append(s.Writes, name)
	if _, listed := cfg.In.Fields[name]; port.Optional && !listed {
		return
	}
	if port.SameType {
		t = before
	} else if port.Optional && before.Kind == record.Null {
		t = t.OrNull()
	}
	s.Out = s.Out.With(name, t)
}
