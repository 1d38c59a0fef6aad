package record

import "slices"

// KeyField is the name under which users see a sample's key. Inside a sample it is not a field;
// a batch has it as a list of strings.
const KeyField = "key"

// Field is a named value.
type Field struct {
	Name  string
	Value Value
}

// Sample is named fields. A batch is a Sample too, whose fields have one more dimension.
type Sample struct {
	// Key names the sample in errors and replays: a relative path, or file:row.
	Key string
	// Seed is a hash of the pipeline's seed, the epoch and the sample's identity. With a step's
	// salt it gives that step's random stream.
	Seed uint64
	// Fields have distinct names. Their order carries no meaning.
	Fields []Field
}

// Get returns the named field's value, or nil. The pointer is good until the next Set or Delete.
func (s *Sample) Get(name string) *Value {
	for i := range s.Fields {
		if s.Fields[i].Name == name {
			return &s.Fields[i].Value
		}
	}
	return nil
}

// Set adds or replaces a field.
func (s *Sample) Set(name string, v Value) {
	if existing := s.Get(name); existing != nil {
		*existing = v
		return
	}
	s.Fields = append(s.Fields, Field{name, v})
}

// Delete removes a field if it is there.
func (s *Sample) Delete(name string) {
	s.Fields = slices.DeleteFunc(s.Fields, func(f Field) bool { return f.Name == name })
}

// Size is the number of payload bytes in all fields.
func (s *Sample) Size() int {
	n := 0
	for i := range s.Fields {
		n += s.Fields[i].Value.Size()
	}
	return n
}

// Clone copies s and its payloads to new memory.
func (s *Sample) Clone() Sample { return s.mapValues(Value.Clone) }

// Share returns a sample with a field list of its own and s's payloads, marked as Shared.
func (s *Sample) Share() Sample { return s.mapValues(Value.Share) }

func (s *Sample) mapValues(f func(Value) Value) Sample {
	out := Sample{Key: s.Key, Seed: s.Seed, Fields: make([]Field, len(s.Fields))}
	for i, field := range s.Fields {
		out.Fields[i] = Field{field.Name, f(field.Value)}
	}
	return out
}
