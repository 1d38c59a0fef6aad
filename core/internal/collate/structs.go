package collate

import (
	"maps"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
)

// addMembers makes columns of the members that a batch has as fields of its own. A struct that has the same
// members in each row is replaced by them.
func (b *Builder) addMembers(from []int) {
	for name := range b.spec.Fields {
		if strings.Contains(name, ".") {
			b.column(name)
		}
	}
	for _, c := range b.columns {
		if strings.Contains(c.name, ".") {
			b.fillFromParent(c, from)
		}
	}
	if b.spec.Size == 0 {
		return
	}
	for i := 0; i < len(b.columns); i++ {
		if c := b.columns[i]; b.spread(c, from) || b.hasNoMemberLeft(c) {
			b.columns = slices.Delete(b.columns, i, i+1)
			i--
		}
	}
}

// hasNoMemberLeft reports whether c is a list of objects whose members the plan all joins by name.
func (b *Builder) hasNoMemberLeft(c *column) bool {
	if t, _ := b.spec.In.Lookup(c.name); len(b.spec.Fields) == 0 || t.NotNull().Kind != record.List || t.NotNull().Members == nil {
		return false
	}
	_, kept := b.spec.Columns(b.spec.In).Fields[c.name]
	return !kept
}

func (b *Builder) find(name string) *column {
	if i := slices.IndexFunc(b.columns, func(c *column) bool { return c.name == name }); i >= 0 {
		return b.columns[i]
	}
	return nil
}

// fillFromParent completes a column of member fields, which only some rows may have.
func (b *Builder) fillFromParent(c *column, from []int) {
	member, _ := b.spec.In.Member(c.name)
	if has := slices.Index(c.set, true); has >= 0 && !member.DType.Valid() {
		member.DType, member.Depth = c.values[has].DType, c.values[has].Shape.Rank()
	}
	for end := strings.LastIndexByte(c.name, '.'); end >= 0; end = strings.LastIndexByte(c.name[:end], '.') {
		parent := b.find(c.name[:end])
		if parent == nil {
			continue
		}
		varies := b.spec.In.Fields[parent.name].Varies
		for _, row := range from {
			f := record.Field{Name: parent.name, Value: parent.values[row]}
			c.inList = c.inList || members.InList(&f, c.name) && f.Value.HoldsStruct()
			if !c.set[row] && parent.set[row] && (varies || f.Value.HoldsStruct() || members.IsBlank(f.Value)) {
				c.values[row], _ = members.Read(&f, c.name, member, b.kept.Alloc)
				c.set[row] = true
			}
		}
	}
}

// spread adds columns for c's members, and reports whether they replace it.
func (b *Builder) spread(c *column, from []int) (replaced bool) {
	first := slices.IndexFunc(from, func(row int) bool { return c.values[row].Kind != record.Null })
	if first >= 0 && c.values[from[first]].Kind != record.Struct {
		return false
	}
	t, _ := b.spec.In.Lookup(c.name)
	t = t.NotNull()
	_, chosen := b.spec.Fields[c.name]
	switch {
	case chosen || t.Varies || slices.ContainsFunc(from, func(row int) bool { return !c.set[row] }):
		return false
	case first < 0 && t.Uniform && t.Members != nil:
		for _, path := range (record.Schema{}).With(c.name, t).Columns().Names() {
			b.addMember(c, path, from)
		}
		return true
	case first >= 0 && (t.Uniform || t.Members == nil) && c.sameMembers(from, from[first], t.Uniform):
		for name := range c.values[from[first]].Members() {
			b.addMember(c, c.name+"."+name, from)
		}
		return true
	}
	// A client could stack these itself, but would not know their type in all the other batches.
	for _, path := range slices.Sorted(maps.Keys(t.Members)) {
		if m := t.Members[path]; m.Type.Kind == record.Tensor && m.Depth == 0 {
			b.addMember(c, c.name+"."+path, from)
		}
	}
	return false
}

// sameMembers reports whether each row is a struct with the members of the row model, which paths can all name.
func (c *column) sameMembers(from []int, model int, orNull bool) bool {
	want := c.values[model]
	for _, row := range from {
		v := c.values[row]
		if orNull && v.Kind == record.Null {
			continue
		}
		if v.Kind != record.Struct || len(v.Items) != len(want.Items) || members.Ambiguous(&v) {
			return false
		}
		for i := 0; i < len(v.Items); i += 2 {
			if name := v.Items[i].Data; string(name) != string(want.Items[i].Data) && want.Member(string(name)) == nil {
				return false
			}
		}
	}
	return len(want.Items) > 0
}

func (b *Builder) addMember(parent *column, path string, from []int) {
	if b.find(path) != nil {
		return
	}
	c := b.column(path)
	c.member = true
	member, _ := b.spec.In.Member(path)
	for _, row := range from {
		c.values[row], _ = members.Read(&record.Field{Name: parent.name, Value: parent.values[row]}, path, member, b.kept.Alloc)
		c.set[row] = true
	}
}

// mixesKinds reports whether a member has numbers in some rows, and text or structs in others.
func (c *column) mixesKinds(from []int) bool {
	return c.member && slices.ContainsFunc(from, func(row int) bool {
		v := &c.values[row]
		return v.Kind == record.String || v.HoldsStruct()
	})
}
