package cedar

import (
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// declareFields gives the spec of an operator on a Sample the fields that its options name, or else all.
func declareFields(spec *op.Spec, o Options) {
	for _, name := range slices.Concat(o.Reads, o.Optional) {
		if !hasPort(spec.Reads, name) {
			spec.Reads = append(spec.Reads, op.Port{Field: name, Optional: slices.Contains(o.Optional, name)})
		}
	}
	for _, name := range o.Writes {
		same := (o.SameShape || o.Pointwise) && hasPort(spec.Reads, name)
		spec.Writes = append(spec.Writes, op.Port{Field: name, Optional: slices.Contains(o.Optional, name), SameType: same})
	}
	spec.Opaque = len(spec.Reads)+len(spec.Writes) == 0
}

func hasPort(ports []op.Port, name string) bool {
	return slices.ContainsFunc(ports, func(port op.Port) bool { return port.Field == name })
}

func absent(v *Value) bool { return v == nil || v.Kind == record.Null }

// withoutAbsent removes the nulls that stand for optional fields.
func withoutAbsent(s *Sample, reads []op.Port) *Sample {
	for _, port := range reads {
		if port.Optional && absent(s.Get(port.Field)) {
			s.Delete(port.Field)
		}
	}
	return s
}

// keepWritten checks a result's fields against the spec, and leaves only those that are written.
func keepWritten(result, input *Sample, spec op.Spec) error {
	for _, f := range result.Fields {
		if !hasPort(spec.Reads, f.Name) && !hasPort(spec.Writes, f.Name) {
			return fmt.Errorf("the operator wrote the field %q; add it to Writes", f.Name)
		}
	}
	var written []record.Field
	for _, port := range spec.Writes {
		switch v := result.Get(port.Field); {
		case port.Optional && input.Get(port.Field) == nil:
			if !absent(v) {
				return fmt.Errorf("field %q is optional and the sample lacks it, so it cannot be written", port.Field)
			}
		case v == nil:
			return fmt.Errorf("the operator's result lacks the field %q of Writes", port.Field)
		default:
			written = append(written, record.Field{Name: port.Field, Value: *v})
		}
	}
	result.Fields = written
	return nil
}
