package cedar

import (
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// Member is a part of a struct, with its Name and its Value.
type Member = record.Field

// NewStruct makes a struct with these members, in their order. A Value's Member and Members read one.
func NewStruct(members ...Member) Value { return record.NewStruct(members...) }

// NewList makes a list. A Value's Items are those of one.
func NewList(items ...Value) Value { return record.NewList(items) }

// NewString makes a string. A Value's Data is the text of one.
func NewString(text string) Value { return record.NewString(text) }

// NewScalar makes a number or a bool.
func NewScalar[E record.Element](x E) Value { return record.NewScalar(x) }

// SetMember replaces a member of the struct s in its place, or adds it at the end. It panics if s is no struct.
func SetMember(s *Value, name string, member Value) {
	if s.Kind != record.Struct {
		panic("a " + s.Kind.String() + " has no members")
	}
	if old := s.Member(name); old != nil {
		*old = member
		return
	}
	s.Items = append(slices.Clip(s.Items), record.NewString(name), member)
}

// DeleteMember removes a member of the struct s, if it is there. The others keep their order.
func DeleteMember(s *Value, name string) {
	if i, n := s.Next(name); i > 0 && n == len(name) {
		s.Items = slices.Concat(s.Items[:i-1], s.Items[i+1:])
	}
}

// Lookup returns a sample's field, or what a path such as meta.url or objects.bbox leads to in one.
func Lookup(s *Sample, path string) (v Value, found bool) {
	if field := s.Get(path); field != nil {
		return *field, true
	}
	for end := strings.LastIndexByte(path, '.'); end >= 0; end = strings.LastIndexByte(path[:end], '.') {
		if field := s.Get(path[:end]); field != nil {
			return field.At(path[end+1:], record.Member{}, record.NewAligned)
		}
	}
	return v, false
}
