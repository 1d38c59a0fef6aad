package members

import (
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Holds reports whether v has a member at a path, or below it.
func Holds(v *record.Value, path string) bool {
	for i := 0; v.Kind == record.List && i < len(v.Items); i++ {
		if Holds(&v.Items[i], path) {
			return true
		}
	}
	for name, member := range v.Members() {
		if record.Within(name, path) || record.Within(path, name) && Holds(member, path[len(name)+1:]) {
			return true
		}
	}
	return false
}

// Ambiguous reports whether a member's name is also a path into another, as in {"a.b": 1, "a": {"b": 2}}.
// Paths cannot tell the two apart.
func Ambiguous(v *record.Value) bool {
	for outer, member := range v.Members() {
		if member.Kind < record.List {
			continue
		}
		for name := range v.Members() {
			if len(name) > len(outer) && record.Within(name, outer) && Holds(member, name[len(outer)+1:]) {
				return true
			}
		}
	}
	return false
}
