package members

import (
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// Editor changes the structs of one sample. Copies of the sample may share their items, so it copies
// those of each field once.
type Editor struct {
	Sample *record.Sample
	owned  []string
}

func (e *Editor) own(parent *record.Field) *record.Value {
	if !slices.Contains(e.owned, parent.Name) {
		e.owned = append(e.owned, parent.Name)
		copyItems(&parent.Value)
	}
	return &parent.Value
}

func copyItems(v *record.Value) {
	v.Items = slices.Clone(v.Items)
	for i := range v.Items {
		copyItems(&v.Items[i])
	}
}

// outcome says how much of a value found its place.
type outcome uint8

const (
	whole   outcome = iota
	partial         // some struct is null or missing
	misfit          // it does not have a row for each item of a list
)

// Store writes a member field into its parent, and reports whether all of it is there now. If it does not
// have a row for each object, the objects lose that member, so that none keeps an old value.
func (e *Editor) Store(f record.Field) bool {
	parent := Parent(e.Sample, f.Name)
	if parent == nil || parent.Value.Kind == record.Null {
		return false
	}
	f.Value.Marks = 0
	result := store(e.own(parent), f.Name[len(parent.Name):], f.Value)
	if result == misfit {
		e.Remove(f.Name)
	}
	e.Store(*parent) // It may be a member field itself.
	return result == whole
}

// store puts x where rest, a dot and a path, leads.
func store(v *record.Value, rest string, x record.Value) outcome {
	if v.Kind == record.List {
		return storeRows(v, rest, x)
	}
	i, n := v.Next(rest[1:])
	switch {
	case i > 0 && n+1 < len(rest):
		return store(&v.Items[i], rest[1+n:], x)
	case i > 0:
		// What was a plain list of numbers stays one.
		old := &v.Items[i]
		if x.Role == record.NoRole && x.Shape.Rank() > 0 && (old.Role == record.Numbers || old.Kind == record.List) {
			x.Role = record.Numbers
		}
		copyItems(&x)
		*old = x
	case x.Kind == record.Null:
	case v.Kind == record.Struct && !strings.Contains(rest[1:], "."):
		copyItems(&x)
		v.Items = append(v.Items, record.NewString(rest[1:]), x)
	default:
		return partial
	}
	return whole
}

func storeRows(list *record.Value, rest string, x record.Value) (result outcome) {
	isTable := x.Kind == record.Tensor && x.Shape.Rank() > 0
	if isTable && x.Shape.Dim(0) != len(list.Items) || !isTable && (x.Kind != record.List || len(x.Items) != len(list.Items)) {
		return misfit
	}
	for i := range list.Items {
		result = max(result, store(&list.Items[i], rest, rowOf(x, i)))
	}
	return result
}

// rowOf views an item of a list, or a row of a tensor. The tensor's role is not that of its rows.
func rowOf(v record.Value, i int) record.Value {
	if v.Kind == record.List {
		item := v.Items[i]
		if item.Role == v.Role {
			item.Role = record.NoRole
		}
		return item
	}
	size := len(v.Data) / v.Shape.Dim(0)
	v.Role, v.Shared, v.Shape, v.Data = record.NoRole, true, record.Dims(v.Shape.Slice()[1:]...), v.Data[i*size:][:size:size]
	return v
}

// Remove takes what a path leads to out of its parent.
func (e *Editor) Remove(path string) {
	if parent := Parent(e.Sample, path); parent != nil {
		remove(e.own(parent), path[len(parent.Name)+1:])
	}
}

// remove also takes away an inner struct that it leaves empty.
func remove(v *record.Value, path string) {
	for i := 0; v.Kind == record.List && i < len(v.Items); i++ {
		remove(&v.Items[i], path)
	}
	i, n := v.Next(path)
	if i == 0 {
		return
	}
	if member := &v.Items[i]; n < len(path) {
		had := len(member.Items)
		remove(member, path[n+1:])
		if had == 0 || len(member.Items) > 0 {
			return
		}
	}
	v.Items = slices.Delete(v.Items, i-1, i+1)
}

// Only returns v with just the members that some paths inside it lead to.
func Only(v record.Value, paths []string) record.Value {
	items := make([]record.Value, 0, len(v.Items))
	for i := 0; v.Kind == record.List && i < len(v.Items); i++ {
		items = append(items, Only(v.Items[i], paths))
	}
	for i := 0; v.Kind == record.Struct && i+1 < len(v.Items); i += 2 {
		name := string(v.Items[i].Data)
		var inner []string
		for _, path := range paths {
			if len(path) > len(name) && record.Within(path, name) {
				inner = append(inner, path[len(name)+1:])
			}
		}
		if slices.Contains(paths, name) {
			items = append(items, v.Items[i], v.Items[i+1])
		} else if inner != nil {
			items = append(items, v.Items[i], Only(v.Items[i+1], inner))
		}
	}
	if len(v.Items) > 0 {
		v.Items = items
	}
	return v
}

// KeepObjects leaves only some objects in the list that a member field leads through, if that has count of them.
// The list's member fields that have no role lose the same rows.
func KeepObjects(s *record.Sample, path string, count int, kept []int, alloc Alloc) {
	parent := Parent(s, path)
	if parent == nil {
		return
	}
	copyItems(&parent.Value)
	list, name := firstList(&parent.Value, parent.Name, path)
	if list == nil || len(list.Items) != count {
		return
	}
	var following []*record.Field
	for i := range s.Fields {
		if f := &s.Fields[i]; f.Name != name && record.Within(f.Name, name) && f.Value.Role == record.NoRole && Stored(parent, *f, alloc) {
			following = append(following, f)
		}
	}
	for to, from := range kept {
		list.Items[to] = list.Items[from]
	}
	list.Items = list.Items[:len(kept)]
	for _, f := range following {
		f.Value, _ = Reread(parent, *f, alloc)
	}
}

// ListsObjects reports whether a path leads to a list of objects. Tables also store one as a struct of lists,
// each with an item for every object.
func ListsObjects(s *record.Sample, path string, count int) bool {
	v := s.Get(path)
	if parent := Parent(s, path); v == nil && parent != nil {
		inner, _ := Read(parent, path, record.Member{}, record.NewAligned)
		v = &inner
	}
	if v == nil || v.Kind != record.Struct {
		return v != nil && v.HoldsStruct()
	}
	for name, member := range v.Members() {
		isList := member.Kind == record.List && len(member.Items) == count || member.Role == record.Numbers && member.Shape.Dim(0) == count
		if !isList && !hasRole(member) && s.Get(path+"."+name) == nil {
			return false
		}
	}
	return true
}
