// Package members lets a path into a struct be used as a field.
//
// A step that names meta.url or objects.bbox gets a member field: a field of that name beside its parent, in
// the form that the step expects. What the step leaves there is stored in the parent. The member field stays
// for as long as it knows more than the parent can, such as a role, marks, or the type of an empty list.
package members

import (
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// Alloc gives memory that lasts as long as the sample's own.
type Alloc = func(n int) []byte

// Parent returns the field that a path leads into, or nil. A null or an empty list counts, since
// the field may hold structs in other samples.
func Parent(s *record.Sample, path string) *record.Field {
	for end := strings.LastIndexByte(path, '.'); end >= 0; end = strings.LastIndexByte(path[:end], '.') {
		for i := range s.Fields {
			if f := &s.Fields[i]; f.Name == path[:end] && (f.Value.HoldsStruct() || IsBlank(f.Value)) {
				return f
			}
		}
	}
	return nil
}

// IsBlank reports whether v has nothing in it but nulls and lists.
func IsBlank(v record.Value) bool {
	return v.Kind == record.Null || v.Kind == record.List && !slices.ContainsFunc(v.Items, func(item record.Value) bool { return !IsBlank(item) })
}

// Nested reports whether any field holds a struct.
func Nested(s *record.Sample) bool {
	for i := range s.Fields {
		if v := &s.Fields[i].Value; v.Kind >= record.List && v.HoldsStruct() {
			return true
		}
	}
	return false
}

// Fields lists a sample's member fields, if some field holds structs or is an empty list.
func Fields(s *record.Sample) (fields []record.Field) {
	isEmptyList := func(f record.Field) bool { return f.Value.Kind == record.List && len(f.Value.Items) == 0 }
	if !Nested(s) && !slices.ContainsFunc(s.Fields, isEmptyList) {
		return nil // This spares a wide table with dots in its names the search.
	}
	for _, f := range s.Fields {
		if Parent(s, f.Name) != nil {
			fields = append(fields, f)
		}
	}
	return fields
}

// Read returns what a path leads to in a field, with the field's marks.
func Read(parent *record.Field, path string, m record.Member, alloc Alloc) (_ record.Value, found bool) {
	v, found := parent.Value.At(path[len(parent.Name)+1:], m, alloc)
	v.Marks = parent.Value.Marks
	return v, found
}

// Reread is Read for a member field, whose marks it keeps. The items of a list cannot hold the field's role, nor
// its type when Python has had them, so it keeps those too where they still fit.
func Reread(parent *record.Field, old record.Field, alloc Alloc) (_ record.Value, found bool) {
	like, inList := old.Value, InList(parent, old.Name)
	var m record.Member
	if inList {
		m.DType, m.Depth = like.DType, like.Shape.Rank()
	}
	v, found := Read(parent, old.Name, m, alloc)
	v.Marks = like.Marks
	if !inList || v.Kind != record.Tensor || like.Kind != record.Tensor || v.Shape.Rank() != like.Shape.Rank() {
		return v, found
	}
	if !found {
		v.Shape = record.Dims(append([]int{0}, like.Shape.Slice()[1:]...)...)
	}
	if v.Role == record.NoRole {
		v.Role = like.Role
	}
	return v, found
}

// Add makes the member field of a path, unless there is a field of that name. Where the sample lacks the
// member it makes one only if the schema knows the path, or if the parent is blank.
func Add(s *record.Sample, path string, m record.Member, known bool, alloc Alloc) {
	if s.Get(path) != nil {
		return
	}
	parent := Parent(s, path)
	if parent == nil {
		if known {
			s.Set(path, record.Value{})
		}
		return
	}
	if v, found := Read(parent, path, m, alloc); found || known || IsBlank(parent.Value) {
		s.Set(path, v)
	}
}

// AddWithRoles makes a member field of each value that has a role and lies in no list, so that steps find it.
func AddWithRoles(s *record.Sample) {
	for _, f := range s.Fields {
		if f.Value.Kind == record.Struct && hasRoles(&f.Value) {
			addWithRoles(s, f.Name, &f.Value, f.Value.Marks)
		}
	}
}

func hasRole(v *record.Value) bool { return v.Role != record.NoRole && v.Role != record.Numbers }

func hasRoles(v *record.Value) bool {
	for _, member := range v.Members() {
		if hasRole(member) || member.Kind == record.Struct && hasRoles(member) {
			return true
		}
	}
	return false
}

func addWithRoles(s *record.Sample, path string, v *record.Value, marks uint16) {
	for name, member := range v.Members() {
		if member.Kind == record.Struct {
			addWithRoles(s, path+"."+name, member, marks)
		} else if hasRole(member) && s.Get(path+"."+name) == nil {
			value := member.Share()
			value.Marks = marks
			s.Set(path+"."+name, value)
		}
	}
}

// Leaves returns, as fields, the leaves that are wanted and have no member field.
func Leaves(s *record.Sample, want func(path string) bool, alloc Alloc) (leaves []record.Field) {
	for i := range s.Fields {
		parent := &s.Fields[i]
		if !parent.Value.HoldsStruct() {
			continue
		}
		for _, path := range parent.Value.Leaves(parent.Name) {
			if s.Get(path) == nil && want(path) {
				v, _ := Read(parent, path, record.Member{}, alloc)
				leaves = append(leaves, record.Field{Name: path, Value: v})
			}
		}
	}
	return leaves
}

// firstList returns the outermost list that a path leads through, or nil, and the list's own path.
func firstList(v *record.Value, name, path string) (*record.Value, string) {
	for end := len(name); end < len(path); {
		if v.Kind == record.List {
			return v, path[:end]
		}
		i, n := v.Next(path[end+1:])
		if i == 0 {
			break
		}
		v, end = &v.Items[i], end+1+n
	}
	return nil, ""
}

// InList reports whether a path leads through a list.
func InList(parent *record.Field, path string) bool {
	list, _ := firstList(&parent.Value, parent.Name, path)
	return list != nil
}

// Stored reports whether a member field's parent has the same value.
func Stored(parent *record.Field, f record.Field, alloc Alloc) bool {
	v, found := Reread(parent, f, alloc)
	return found && v.Equal(f.Value)
}

// DropStored removes the member fields that their parents have too, outside lists, and with their roles.
func DropStored(s *record.Sample, except []string) {
	if !slices.ContainsFunc(s.Fields, func(f record.Field) bool { return f.Value.Kind == record.Struct }) {
		return
	}
	for i := len(s.Fields) - 1; i >= 0; i-- {
		f := s.Fields[i]
		parent := Parent(s, f.Name)
		if parent == nil || InList(parent, f.Name) || slices.Contains(except, f.Name) {
			continue
		}
		if Stored(parent, f, record.NewAligned) {
			s.Delete(f.Name)
		}
	}
}
