package record

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// MayNest reports whether a value of this type may hold structs.
func (t Type) MayNest() bool {
	kind := t.NotNull().Kind
	return kind == Null || kind == List || kind == Struct
}

// WithMembers returns t with other members.
func (t Type) WithMembers(members map[string]Member) Type {
	if t.Present != nil {
		return t.Present.WithMembers(members).OrNull()
	}
	t.Members = members
	return t
}

// leaves lists the paths to the known leaves of a field of that name.
func (t Type) leaves(name string) (paths []string) {
	for path, m := range t.NotNull().Members {
		if !m.Objects {
			paths = append(paths, name+"."+path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Parent returns the listed field that a path leads into.
func (s Schema) Parent(path string) (name string, ok bool) {
	for end := strings.LastIndexByte(path, '.'); end >= 0; end = strings.LastIndexByte(path[:end], '.') {
		if t, listed := s.Fields[path[:end]]; listed && t.MayNest() {
			return path[:end], true
		}
	}
	return "", false
}

// mayBeParent reports whether some listed name of which nothing is known may be a path into this one.
func (s Schema) mayBeParent(name string) bool {
	for path, t := range s.Fields {
		if t.Kind == Null && t.Present == nil && Within(path, name) {
			return true
		}
	}
	return false
}

// Member describes a path that is no field itself, if it may lead to something in a listed field.
func (s Schema) Member(path string) (_ Member, mayExist bool) {
	name, ok := s.Parent(path)
	// JSON's whole numbers are still to join the fractions of other rows.
	var former Member
	if m := s.Former[path]; m.DType == Float64 && !m.Exact {
		former = m
	}
	if _, isField := s.Fields[path]; isField || !ok {
		return former, false
	}
	parent := s.Fields[name].NotNull()
	if parent.Members == nil {
		return former, true
	}
	path = path[len(name)+1:]
	m, listed := parent.Members[path]
	if listed && !m.Type.MayNest() {
		return m, true
	}
	inner := map[string]Member{}
	for other, member := range parent.Members {
		if len(other) > len(path) && Within(other, path) {
			inner[other[len(path)+1:]] = member
		}
	}
	if len(inner) == 0 {
		return m, listed
	}
	m.Type = m.Type.WithMembers(inner)
	m.Type.Uniform = !listed && parent.Uniform && !parent.inList(path)
	return m, true
}

// Members describes the numbers that each known path leads to, and leaves out their Type.
func (s Schema) Members() map[string]Member {
	members := map[string]Member{}
	maps.Copy(members, s.Former)
	for name, t := range s.Fields {
		for path, m := range t.NotNull().Members {
			path = name + "." + path
			members[path] = Member{DType: m.DType, Depth: m.Depth, Exact: m.Exact}
			if written, isField := s.Fields[path]; isField {
				written = written.NotNull()
				members[path] = Member{DType: written.DType, Depth: cmp.Or(len(written.Shape), m.Depth), Exact: true}
			}
		}
	}
	return members
}

// inList reports whether a path leads through a list of structs.
func (t Type) inList(path string) bool {
	for end := strings.LastIndexByte(path, '.'); end >= 0; end = strings.LastIndexByte(path[:end], '.') {
		if _, listed := t.Members[path[:end]]; listed {
			return true
		}
	}
	return false
}

// Overlap reports whether two names stand for the same data, in whole or in part.
func (s Schema) Overlap(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	if len(a) == len(b) || !Within(b, a) {
		return a == b
	}
	t, mayExist := s.Lookup(a)
	return mayExist && t.MayNest()
}

// Leaves returns s with the paths to the known leaves in place of each field that has members.
func (s Schema) Leaves() Schema {
	return s.spread(func(t Type) bool { return t.Members != nil }, func(t Type, path string) bool { return !t.Members[path].Objects })
}

// Columns returns s with the members of each uniform struct in its place, as a batch has them.
func (s Schema) Columns() Schema {
	return s.spread(func(t Type) bool { return t.Uniform && t.Members != nil }, func(t Type, path string) bool { return !t.inList(path) })
}

// spread replaces some fields by some of their members.
func (s Schema) spread(replaced func(Type) bool, kept func(t Type, path string) bool) Schema {
	out := Schema{Fields: make(map[string]Type, len(s.Fields)), Open: s.Open}
	for name, t := range s.Fields {
		if !replaced(t.NotNull()) {
			out.Fields[name] = t
			continue
		}
		for path := range t.NotNull().Members {
			if m, ok := s.Member(name + "." + path); ok && kept(t.NotNull(), path) {
				out.Fields[name+"."+path] = m.Type
			}
		}
	}
	return out
}

// WithoutMember returns s less what a path leads to. A field goes with its last member.
func (s Schema) WithoutMember(path string) Schema {
	name, ok := s.Parent(path)
	members := maps.Clone(s.Fields[name].NotNull().Members)
	if !ok || members == nil {
		return s
	}
	maps.DeleteFunc(members, func(other string, _ Member) bool { return Within(other, path[len(name)+1:]) })
	if len(members) == 0 {
		return s.Without(name)
	}
	return s.With(name, s.Fields[name].WithMembers(members))
}
