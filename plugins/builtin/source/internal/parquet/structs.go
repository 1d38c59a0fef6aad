package parquet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/jsonl"
)

// enclosing is a struct around a leaf.
type enclosing struct {
	// End is the length of the struct's own path, with which the leaf's name starts.
	End int `json:"end"`
	// Depth counts the lists around the struct, and Defined is the definition level at which it is not null.
	Depth   int   `json:"depth,omitzero"`
	Defined uint8 `json:"defined,omitzero"`
}

// root names the field of a sample that holds the leaf.
func (l *leaf) root() string {
	if len(l.Structs) == 0 {
		return l.Name
	}
	return l.Name[:l.Structs[0].End]
}

// member names the member of the i-th struct that holds the leaf.
func (l *leaf) member(i int) string {
	if i+1 < len(l.Structs) {
		return l.Name[l.Structs[i].End+1 : l.Structs[i+1].End]
	}
	return l.Name[l.Structs[i].End+1:]
}

// lacksStructs tells a stored layout of nested columns that does not say how they nest.
func lacksStructs(meta []byte) bool {
	var file layout
	if !bytes.Contains(meta, []byte(".")) || json.Unmarshal(meta, &file) != nil || file.HasStructs {
		return false
	}
	return slices.ContainsFunc(file.Leaves, func(l leaf) bool {
		return strings.Contains(l.Name, ".") && !slices.ContainsFunc(file.Leaves, func(other leaf) bool { return other.PathField == l.Name })
	})
}

// nested is a field whose leaves lie in structs.
type nested struct {
	name   string
	leaves []int // among the table's fields, in the files' order
}

// groupNested finds the nested fields, and puts them in the schema in place of their leaves.
func (d *table) groupNested(schema record.Schema) {
	byRoot := map[string][]int{}
	for i, f := range d.joined {
		if len(f.Structs) > 0 {
			byRoot[f.root()] = append(byRoot[f.root()], i)
		}
	}
	for name, leaves := range byRoot {
		// A file may have something else under the name, as a column of nulls.
		if at, ok := slices.BinarySearch(d.fields, name); ok {
			leaves = append(leaves, at)
		}
		slices.SortFunc(leaves, func(a, b int) int { return cmp.Compare(d.joined[a].order, d.joined[b].order) })
		t := d.nestedType(name, leaves, schema)
		for _, i := range leaves {
			d.joined[i].nested = true
			delete(schema.Fields, d.fields[i])
		}
		schema.Fields[name] = t
		d.nested = append(d.nested, nested{name, leaves})
	}
	slices.SortFunc(d.nested, func(a, b nested) int { return strings.Compare(a.name, b.name) })
}

func (d *table) nestedType(name string, leaves []int, flat record.Schema) record.Type {
	t := record.Type{Kind: record.Struct, Uniform: true, Members: map[string]record.Member{}}
	nullable, varies := false, false
	for _, i := range leaves {
		f := d.joined[i]
		nullable = nullable || f.Nullable || f.files < d.Listing().Len()
		f.shadowed = slices.ContainsFunc(leaves, func(other int) bool {
			return slices.ContainsFunc(d.joined[other].Structs, func(s enclosing) bool { return d.fields[other][:s.End] == f.Name })
		})
		switch {
		case f.shadowed && (f.AllNull || f.Untyped):
			continue
		case len(f.Structs) == 0:
			varies = true
			continue
		case f.Structs[0].Depth > 0:
			t.Kind, t.Uniform = record.List, false
		}
		m := f.Member(false)
		m.Exact = true
		if m.Type = flat.Fields[f.Name]; f.shadowed || f.JSON {
			m = record.Member{Type: record.Type{Varies: true}}
		}
		t.Members[f.Name[len(name)+1:]] = m
		if at := slices.IndexFunc(f.Structs, func(s enclosing) bool { return s.Depth > 0 }); at > 0 {
			t.Members[f.Name[len(name)+1:f.Structs[at].End]] = record.Member{Type: record.Type{Kind: record.List}.OrNull(), Objects: true}
		}
	}
	if varies {
		return record.Type{Varies: true, Members: t.Members}
	} else if nullable {
		return t.OrNull()
	}
	return t
}

// nestedValue puts a field of a row together from its wanted leaves, and reports whether it has any.
func (r *rowReader) nestedValue(ctx context.Context, n nested, row int) (value record.Value, wants bool, err error) {
	for _, i := range n.leaves {
		if r.needs[i] != wanted {
			continue
		}
		wants = true
		if r.isStored(i) {
			if err := r.insert(ctx, &value, i, 0, 0, row); err != nil {
				return value, true, inColumn(r.table.fields[i], err)
			}
		}
	}
	for _, i := range n.leaves {
		if r.needs[i] == wanted && !r.isStored(i) {
			addNull(&value, &r.table.joined[i].leaf, 0)
		}
	}
	return value, wants, nil
}

// isStored reports whether the file has field i, and within the same lists as the others.
func (r *rowReader) isStored(i int) bool {
	v := r.columns[i]
	return v.Name != "" && v.Depth == r.table.joined[i].Depth
}

// insert adds item `at` of field i to a value, which lies inside the first `structs` structs and `depth` lists of the leaf.
func (r *rowReader) insert(ctx context.Context, into *record.Value, i, structs, depth, at int) error {
	f, v := r.table.joined[i], r.columns[i]
	if structs == len(f.Structs) {
		value, err := r.item(ctx, i, depth, at)
		if f.shadowed && value.Shape.Rank() > 0 && value.Shape.Len() == 0 {
			value = record.NewList(nil) // Other files show that it is no list of numbers.
		}
		if f.Tensor == nil && structs > 0 {
			markNumbers(&value)
		}
		if v.JSON && v.emptyStructs != nil {
			v.restoreEmptyStructs(&value, depth, at)
		} else if v.JSON && err == nil {
			err = r.parseJSON(&value)
		}
		if value.Kind != record.Null {
			*into = value
		}
		return err
	}
	if depth < f.Structs[structs].Depth {
		l := &v.lists[depth]
		if l.nulls != nil && l.nulls[at] {
			return nil
		}
		first, count := int(l.offsets[at]), int(l.offsets[at+1]-l.offsets[at])
		if into.Kind == record.Null {
			*into = record.NewList(make([]record.Value, count))
		}
		if into.Kind != record.List || len(into.Items) != count {
			return errDamaged
		}
		for item := range count {
			if err := r.insert(ctx, &into.Items[item], i, structs, depth+1, first+item); err != nil {
				return err
			}
		}
		return nil
	}
	if level, isNull := v.nullLevel(depth, at); isNull && structs < len(v.Structs) && level < v.Structs[structs].Defined {
		return nil
	}
	if into.Kind != record.Null && into.Kind != record.Struct {
		return errDamaged
	}
	return r.insert(ctx, memberOf(into, f.member(structs)), i, structs+1, depth, at)
}

// parseJSON replaces the strings in v by what they hold, as `datasets` does for its Json type.
func (r *rowReader) parseJSON(v *record.Value) (err error) {
	if v.Kind == record.String {
		*v, err = jsonl.ParseMember(r.chunk, v.Data)
		return err
	}
	for i := 0; err == nil && i < len(v.Items); i++ {
		err = r.parseJSON(&v.Items[i])
	}
	return err
}

// memberOf makes v a struct that has the member, and returns that.
func memberOf(v *record.Value, name string) *record.Value {
	const usualItems = 4
	if member := v.Member(name); member != nil {
		return member
	}
	if v.Kind == record.Null {
		*v = record.Value{Kind: record.Struct, Items: make([]record.Value, 0, usualItems)}
	}
	v.Items = append(v.Items, record.NewString(name), record.Value{})
	return &v.Items[len(v.Items)-1]
}

// addNull gives the structs in v a leaf that only other files have.
func addNull(v *record.Value, l *leaf, structs int) {
	for i := 0; v.Kind == record.List && i < len(v.Items); i++ {
		addNull(&v.Items[i], l, structs)
	}
	if v.Kind == record.Struct && structs < len(l.Structs) {
		addNull(memberOf(v, l.member(structs)), l, structs+1)
	}
}

// markNumbers says that the tensors in v are plain lists.
func markNumbers(v *record.Value) {
	if v.Shape.Rank() > 0 {
		v.Role = record.Numbers
	}
	for i := range v.Items {
		markNumbers(&v.Items[i])
	}
}
