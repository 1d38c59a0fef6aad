package record

import (
	"maps"
	"slices"
	"strings"
)

// Schema is what is known of every sample at one point of a pipeline. Its methods leave it
// unchanged.
type Schema struct {
	Fields map[string]Type `json:"fields"`
	// Open means that samples may have fields that are not listed, as after a Python callable.
	Open bool `json:"open,omitzero"`
	// Former, where Fields no longer do, describes the paths that the source had. Samples may have lost or changed them.
	Former map[string]Member `json:"-"`
	// Mirrors come from the source or from a step's Out, and the plan carries them past all other steps.
	Mirrors Mirrors `json:"mirrors,omitzero"`
}

// Lookup returns the type of a field, or of a path into one. In an open schema every field may exist, with any type.
func (s Schema) Lookup(name string) (t Type, mayExist bool) {
	if t, ok := s.Fields[name]; ok {
		return t, true
	}
	m, ok := s.Member(name)
	return m.Type, ok || s.Open || s.mayBeParent(name)
}

// Names lists the known fields in sorted order.
func (s Schema) Names() []string { return slices.Sorted(maps.Keys(s.Fields)) }

// With returns s with a field added or replaced.
func (s Schema) With(name string, t Type) Schema {
	fields := make(map[string]Type, len(s.Fields)+1)
	maps.Copy(fields, s.Fields)
	fields[name] = t
	return Schema{Fields: fields, Open: s.Open}
}

// Without returns s less the named fields.
func (s Schema) Without(names ...string) Schema {
	fields := maps.Clone(s.Fields)
	for _, name := range names {
		delete(fields, name)
	}
	return Schema{Fields: fields, Open: s.Open}
}

// Equal reports whether both schemas say the same.
func (s Schema) Equal(other Schema) bool {
	return s.Open == other.Open && maps.EqualFunc(s.Fields, other.Fields, Type.Equal)
}

// String gives a form such as {image: u8[?,?,3], label: i64}.
func (s Schema) String() string {
	parts := make([]string, 0, len(s.Fields)+1)
	for _, name := range s.Names() {
		parts = append(parts, name+": "+s.Fields[name].String())
	}
	if s.Open {
		parts = append(parts, "...")
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
