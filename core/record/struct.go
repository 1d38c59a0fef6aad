package record

import (
	"errors"
	"fmt"
	"iter"
	"unsafe"
)

// A Struct keeps its members in Items, each as a String with its name and then its value. Whatever
// copies, measures or encodes the items of a list therefore does the same for a struct.

// NewStruct makes a struct of members with distinct names, in the given order, without copying
// their payloads.
func NewStruct(members ...Field) Value {
	items := make([]Value, 0, 2*len(members))
	for _, member := range members {
		items = append(items, NewString(member.Name), member.Value)
	}
	return Value{Kind: Struct, Items: items}
}

// Member returns the named member, or nil if there is none or v is no struct.
func (v Value) Member(name string) *Value {
	for candidate, member := range v.Members() {
		if candidate == name {
			return member
		}
	}
	return nil
}

// Members yields a struct's members in order, and nothing for another kind. A name is a view of v's
// memory, so copy it to keep it longer than v.
func (v Value) Members() iter.Seq2[string, *Value] {
	return func(yield func(string, *Value) bool) {
		for i := 0; v.Kind == Struct && i+1 < len(v.Items); i += 2 {
			name := v.Items[i].Data
			if !yield(unsafe.String(unsafe.SliceData(name), len(name)), &v.Items[i+1]) {
				return
			}
		}
	}
}

// checkMembers reports why items cannot be those of a struct.
func checkMembers(items []Value) error {
	if len(items)%2 != 0 {
		return errors.New("a struct's last name has no value")
	}
	seen := make(map[string]bool, len(items)/2)
	for i := 0; i < len(items); i += 2 {
		if items[i].Kind != String {
			return fmt.Errorf("a struct's member is named by a %s", items[i].Kind)
		}
		name := unsafe.String(unsafe.SliceData(items[i].Data), len(items[i].Data))
		if seen[name] {
			return fmt.Errorf("member %q appears twice", name)
		}
		seen[name] = true
	}
	return nil
}
