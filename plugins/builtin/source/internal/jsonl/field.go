package jsonl

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
)

// leaf is what lies at the end of a path in all the rows.
type leaf struct {
	path string
	// form has the widest kind of number. It means nothing if the leaf varies in other ways.
	form
	varies bool
	widens bool // some of its numbers are of a narrower kind
	full   bool // every row has a value, in no array
}

// field is one key of the rows.
type field struct {
	leaf
	declared record.Type
	// fromStart means that the form is that of the first rows, and not of all.
	fromStart bool
}

// leaves lists the paths that end at something, in sorted order.
func (s *survey) leaves() (leaves []leaf) {
	paths := slices.Sorted(maps.Keys(s.Fields))
	for _, path := range paths {
		l := s.Fields[path].join()
		key := s.Keys[path]
		holdsObjects := leadsOn(paths, path) && !s.hasOnlyFieldsWithin(paths, path) || key != nil && (key.Objects > 0 || key.Empties || key.Crowded)
		// A null or an empty array where other rows have an object is no leaf of its own.
		if l.Kind == null && holdsObjects {
			continue
		}
		l.path, l.full, l.varies = path, s.Fields[path].Full == s.Rows, l.varies || holdsObjects
		leaves = append(leaves, l)
	}
	return leaves
}

// leadsOn reports whether one of some sorted paths leads into path.
func leadsOn(paths []string, path string) bool { return len(pathsWithin(paths, path)) > 0 }

func pathsWithin(paths []string, path string) []string {
	from, _ := slices.BinarySearch(paths, path+".")
	to, _ := slices.BinarySearch(paths, path+"/") // the character after the dot
	return paths[from:to]
}

// hasOnlyFieldsWithin tells keys with a dot of their own, as "image.path" beside "image", from members.
func (s *survey) hasOnlyFieldsWithin(paths []string, path string) bool {
	return !slices.ContainsFunc(pathsWithin(paths, path), func(inner string) bool {
		return s.Keys != nil && (s.Keys[inner] == nil || !s.Keys[inner].Top)
	})
}

// join finds the form that holds all of a leaf's values, if there is one.
func (t *tally) join() leaf {
	// Among numbers the widest kind wins, but for one that nothing holds.
	rank := func(f form) int {
		return slices.Index([]kind{null, boolean, huge, integer, unsigned, float, str}, f.Kind)
	}
	widest := slices.MaxFunc(t.Forms, func(a, b formCount) int {
		return cmp.Or(cmp.Compare(rank(a.form), rank(b.form)), cmp.Compare(a.Depth, b.Depth))
	}).form
	return leaf{
		form:   widest,
		varies: slices.ContainsFunc(t.Forms, func(c formCount) bool { return !widest.takes(c.form) }),
		widens: slices.ContainsFunc(t.Forms, func(c formCount) bool { return c.Kind != null && c.Kind != widest.Kind }),
	}
}

// takes reports whether a value of another form differs at most in the kind of number.
func (f form) takes(other form) bool {
	if other.Kind == null {
		return other.Depth <= f.Depth
	}
	return other.Depth == f.Depth && (other.Kind == f.Kind || other.Kind.isNumber() && f.Kind.isNumber())
}

func (k kind) isNumber() bool { return k >= integer && k <= float }

var dtypes = [object + 1]record.DType{
	boolean: record.Bool, integer: record.Int64, unsigned: record.Uint64, huge: record.Int64, float: record.Float64,
}

func (l leaf) member() record.Member {
	switch {
	case l.varies:
		return record.Member{Type: record.Type{Varies: true}}
	case l.Kind == null:
		return record.Member{}
	case l.Kind == str:
		return column.Type{Kind: record.String, Depth: l.Depth}.Member(!l.full)
	}
	m := column.Type{Kind: record.Tensor, DType: dtypes[l.Kind], Depth: l.Depth}.Member(!l.full)
	m.Exact = !l.widens
	return m
}

// fields describes the keys of the rows, in sorted order.
func (s *survey) fields() (fields []field) {
	s.forgetCrowded()
	leaves := map[string]leaf{}
	for _, l := range s.leaves() {
		leaves[l.path] = l
	}
	byField := s.pathsByField()
	for _, name := range s.names() {
		l, isLeaf := leaves[name]
		f := field{leaf: l, declared: l.member().Type}
		f.path = name
		if !isLeaf {
			f.declared = s.outerType(name, byField[name])
		}
		if paths := byField[name]; len(paths) > 0 {
			f.declared = f.declared.WithMembers(s.members(name, paths, leaves))
		}
		fields = append(fields, f)
	}
	return fields
}

// outerType is that of a key which holds only objects, or arrays of them.
func (s *survey) outerType(path string, inner []string) record.Type {
	key := s.Keys[path]
	t := record.Type{Kind: record.List}
	switch {
	case key.Objects > 0 && key.Arrays > 0:
		return record.Type{Varies: true}
	case key.Objects > 0:
		t.Kind = record.Struct
		t.Uniform = !key.Crowded && key.Objects == s.Rows && !slices.ContainsFunc(inner, s.comesAndGoes)
		t.Varies = key.Crowded
	}
	if key.Objects+key.Arrays < s.Rows {
		return t.OrNull()
	}
	return t
}

// comesAndGoes reports whether only some rows have a key, or have an object there.
func (s *survey) comesAndGoes(path string) bool {
	key := s.Keys[path]
	return key != nil && (key.Rows < s.Rows || key.Objects > 0 && key.Objects < s.Rows)
}

func (s *survey) members(name string, paths []string, leaves map[string]leaf) map[string]record.Member {
	members := map[string]record.Member{}
	for _, path := range paths {
		l, isLeaf := leaves[path]
		key := s.Keys[path]
		switch inner := path[len(name)+1:]; {
		case isLeaf:
			members[inner] = l.member()
		case key == nil:
		case !leadsOn(paths, path): // It holds only empty objects.
			members[inner] = record.Member{}
		case key.Arrays > 0:
			members[inner] = record.Member{Type: s.outerType(path, nil), Objects: true}
		}
	}
	if len(members) == 0 {
		return nil
	}
	return members
}

// String tells the kinds of number apart.
func (f form) String() string {
	name := [...]string{null: "null", boolean: "a boolean", str: "a string", array: "an array", object: "an object"}[f.Kind]
	if f.Kind.isNumber() {
		name = dtypes[f.Kind].String()
	}
	return name + strings.Repeat(" in an array", f.Depth)
}

// paths lists what `columns` may name. That is anything in a field whose paths are too many to list.
func (s *survey) paths(columns []string) []string {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(s.Fields)), maps.Keys(s.Keys))
	for name, key := range s.Keys {
		for _, chosen := range columns {
			if key.Crowded && record.Within(chosen, name) {
				paths = append(paths, chosen)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
