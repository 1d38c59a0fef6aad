package record

import (
	"slices"
	"strings"
)

// A path names what lies in a struct, as meta.url does. It leads through lists, so objects.bbox is the
// bbox of each object. Inside this file, rest is what is left of a path: nothing, or a dot and more.

// Within reports whether path is outer, or leads into it.
func Within(path, outer string) bool {
	return strings.HasPrefix(path, outer) && (len(path) == len(outer) || path[len(outer)] == '.')
}

// HoldsStruct reports whether v is a struct, or a list with one at any depth.
func (v Value) HoldsStruct() bool {
	for i := 0; v.Kind == List && i < len(v.Items); i++ {
		if item := &v.Items[i]; item.Kind >= List && item.HoldsStruct() {
			return true
		}
	}
	return v.Kind == Struct
}

// Next returns the index in Items of the member with the longest name that path starts with, and the length
// of that name. The index is 0 if there is none.
func (v Value) Next(path string) (index, length int) {
	for i := 0; v.Kind == Struct && i+1 < len(v.Items); i += 2 {
		name := v.Items[i].Data
		n := len(name)
		if n <= len(path) && n >= length && (n == len(path) || path[n] == '.') && path[:n] == string(name) {
			index, length = i+1, n
		}
	}
	return index, length
}

// At returns what path leads to inside v, in the form that m.Pack gives it. It has a null wherever the
// member is missing, and found is false if that is everywhere. The result may share v's payloads.
func (v Value) At(path string, m Member, alloc func(n int) []byte) (_ Value, found bool) {
	out, found := v.follow("." + path)
	return m.Pack(out, alloc), found
}

func (v *Value) follow(rest string) (out Value, found bool) {
	if rest == "" {
		return v.Share(), true
	}
	if v.Kind == List {
		items := make([]Value, len(v.Items))
		for i := range items {
			item, ok := v.Items[i].follow(rest)
			items[i], found = item, found || ok
		}
		return NewList(items), found
	}
	if i, n := v.Next(rest[1:]); i > 0 {
		return v.Items[i].follow(rest[1+n:])
	}
	return Value{}, false
}

// Leaves lists the paths to all that is no struct in a field of that name, as they first appear.
// A null or an empty value counts only if no other path leads further.
func (v Value) Leaves(name string) []string {
	w := leafWalk{path: []byte(name), solid: map[string]bool{}, inner: map[string]bool{}}
	w.visit(&v)
	return slices.DeleteFunc(w.paths, func(path string) bool { return w.inner[path] && !w.solid[path] })
}

type leafWalk struct {
	path  []byte
	paths []string
	// solid has all the paths, and says which hold something. inner has those with members.
	solid, inner map[string]bool
}

func (w *leafWalk) visit(v *Value) {
	switch {
	case len(v.Items) == 0:
		solid, seen := w.solid[string(w.path)]
		if !seen {
			w.paths = append(w.paths, string(w.path))
		}
		if holds := v.Kind != Null && v.Kind < List; !seen || holds && !solid {
			w.solid[string(w.path)] = holds
		}
	case v.Kind == List:
		for i := range v.Items {
			w.visit(&v.Items[i])
		}
	default:
		if !w.inner[string(w.path)] {
			w.inner[string(w.path)] = true
		}
		end := len(w.path)
		for name, member := range v.Members() {
			w.path = append(append(w.path[:end], '.'), name...)
			w.visit(member)
		}
		w.path = w.path[:end]
	}
}

// Flatten replaces each field that holds structs by a field for each of its leaves, under their paths.
// A field that already has such a name stays. The schema, which may be empty, adds the leaves that this
// sample lacks, and their types.
func (s Schema) Flatten(sample *Sample, alloc func(n int) []byte) {
	nested := func(f Field) bool { return f.Value.HoldsStruct() || s.Fields[f.Name].NotNull().Members != nil }
	if !slices.ContainsFunc(sample.Fields, nested) {
		return
	}
	fields := sample.Fields
	sample.Fields = slices.DeleteFunc(slices.Clone(fields), nested)
	taken := make(map[string]bool, len(fields))
	for _, f := range sample.Fields {
		taken[f.Name] = true
	}
	for _, f := range fields {
		if !nested(f) {
			continue
		}
		known := s.Fields[f.Name].leaves(f.Name)
		paths := slices.DeleteFunc(f.Value.Leaves(f.Name), func(path string) bool {
			return slices.ContainsFunc(known, func(leaf string) bool { return Within(leaf, path) })
		})
		for _, path := range append(paths, known...) {
			if taken[path] {
				continue
			}
			member, _ := s.Member(path)
			leaf, _ := f.Value.follow(path[len(f.Name):])
			leaf = member.Pack(leaf, alloc)
			leaf.Marks = f.Value.Marks
			taken[path], sample.Fields = true, append(sample.Fields, Field{path, leaf})
		}
	}
}
