package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
)

// flatDepth is the deepest nesting of lists that a plugin without structs reads.
const flatDepth = 16

// withoutStructs runs the kernel of plugins whose SDK has no structs. They get a dotted field for each leaf,
// and what they leave unchanged is nested again afterwards.
type withoutStructs struct {
	op.Kernel
	nodes []*Node
}

// needsFlat reports whether a plugin's step may be handed a struct that it cannot read. The Wasm host
// refuses a field of another kind than its port has.
func (n *Node) needsFlat() bool {
	spec := n.Operator.Spec
	mayNest := func(port op.Port) bool { return port.MayNest() }
	return !spec.Structs && (n.Step.Place != op.Wasm || spec.Opaque || slices.ContainsFunc(spec.Reads, mayNest))
}

// flattened is a field that has made way for its leaves.
type flattened struct {
	item *op.Item
	record.Field
	leaves []record.Field
	// fields are the leaves that were member fields already.
	fields []string
}

// Run implements op.Kernel.
func (k withoutStructs) Run(ctx context.Context, c *op.Chunk) error {
	whole := slices.ContainsFunc(k.nodes, func(n *Node) bool { return n.Step.Opaque || n.Step.WithTargets })
	schema := k.nodes[0].In
	var taken []flattened
	for it := range c.Live() {
		var nested []record.Field
		for _, f := range it.Fields {
			if !isFlat(&f.Value, 0) || whole && schema.Fields[f.Name].NotNull().Members != nil {
				nested = append(nested, f)
			}
		}
		for _, f := range nested {
			switch reader := k.reader(f.Name); {
			case reader != nil && f.Value.HoldsStruct():
				it.Fail(reader.ID, fmt.Errorf("field %q holds structs, which the plugin's SDK cannot read: name one of their members, "+
					"or run `cedar-engine plugin upgrade` and build it again", f.Name))
			case reader != nil || whole:
				taken = append(taken, flatten(it, f, schema, c.Alloc))
			}
		}
	}
	err := k.Kernel.Run(ctx, c)
	for _, f := range taken {
		eachResult(f.item, f.restore)
	}
	return err
}

func (k withoutStructs) reader(field string) *Node {
	for _, n := range k.nodes {
		if slices.Contains(n.Step.Reads, field) {
			return n
		}
	}
	return nil
}

func isFlat(v *record.Value, depth int) bool {
	if v.Kind == record.Struct || v.Role == record.Numbers || v.Kind == record.List && depth == flatDepth {
		return false
	}
	for i := range v.Items {
		if !isFlat(&v.Items[i], depth+1) {
			return false
		}
	}
	return true
}

// readable puts a null in place of each struct, such as one that stands beside strings in a list.
func readable(v record.Value, depth int) record.Value {
	if v.Kind == record.Struct || v.Kind == record.List && depth == flatDepth {
		return record.Value{}
	}
	if v.Role == record.Numbers {
		v.Role = record.NoRole
	}
	// A plugin may write over an input that is not shared, and this one is compared afterwards.
	v.Shared, v.Items = true, slices.Clone(v.Items)
	for i := range v.Items {
		v.Items[i] = readable(v.Items[i], depth+1)
	}
	return v
}

func flatten(it *op.Item, f record.Field, schema record.Schema, alloc func(int) []byte) flattened {
	out, alone := flattened{item: it, Field: f}, record.Sample{Fields: []record.Field{f}}
	schema.Flatten(&alone, alloc)
	it.Delete(f.Name)
	for _, leaf := range alone.Fields {
		if it.Get(leaf.Name) != nil {
			out.fields = append(out.fields, leaf.Name)
			continue
		}
		leaf.Value = readable(leaf.Value, 0)
		out.leaves = append(out.leaves, leaf)
		it.Fields = append(it.Fields, leaf)
	}
	return out
}

// restore nests the leaves that a result still has. One that was changed stays a field, which overrides its member.
func (f flattened) restore(s *record.Sample) {
	var same, gone []string
	for _, leaf := range f.leaves {
		switch v := s.Get(leaf.Name); {
		case v == nil:
			gone = append(gone, leaf.Name)
		case v.Equal(leaf.Value):
			same = append(same, leaf.Name)
		}
	}
	for _, name := range f.fields {
		if s.Get(name) == nil {
			gone = append(gone, name)
		}
	}
	isReplaced := s.Get(f.Name) != nil && !slices.Contains(same, f.Name)
	if isReplaced || len(gone) == len(f.leaves)+len(f.fields) {
		return
	}
	s.Fields = slices.DeleteFunc(s.Fields, func(field record.Field) bool { return slices.Contains(same, field.Name) })
	s.Set(f.Name, f.Value.Share())
	editor := members.Editor{Sample: s}
	for _, path := range gone {
		editor.Remove(path)
	}
}
