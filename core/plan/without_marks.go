package plan

import (
	"context"
	"hash/maphash"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/targets"
)

// withoutMarks runs a plugin's kernel on samples that its SDK can read. It takes off their marks, and
// the role keypoints unless the plugin knows that, and afterwards puts them back by the fields' names.
type withoutMarks struct {
	op.Kernel
	keypoints bool
}

func (n *Node) knowsKeypoints() bool {
	spec := n.Operator.Spec
	named := func(port op.Port) bool { return port.Role == record.Keypoints }
	return spec.Keypoints || slices.ContainsFunc(spec.Reads, named) || slices.ContainsFunc(spec.Writes, named)
}

// hidden is what was taken off one field.
type hidden struct {
	item      *op.Item
	field     string
	marks     uint16
	keypoints bool
	astray    *astray
}

// astray describes a target that does not fit its image, so that it is known under another name too.
type astray struct {
	role   record.Role
	digest uint64
	fields []string // all that the sample had
}

var digestSeed = maphash.MakeSeed()

// Run implements op.Kernel.
func (k withoutMarks) Run(ctx context.Context, c *op.Chunk) error {
	taken := make([]hidden, 0, 32)
	for it := range c.Live() {
		for i := range it.Fields {
			f := &it.Fields[i]
			keypoints := !k.keypoints && f.Value.Role == record.Keypoints
			if f.Value.Marks == 0 && !keypoints {
				continue
			}
			taken = append(taken, hidden{it, f.Name, f.Value.Marks, keypoints, astrayTarget(it, f)})
			f.Value.Marks = 0
			if keypoints {
				changeRole(&f.Value, record.Keypoints, record.NoRole)
			}
		}
	}
	err := k.Kernel.Run(ctx, c)
	for _, h := range taken {
		eachResult(h.item, h.restore)
	}
	return err
}

// eachResult visits what a step has made of an item: its sample, and any children.
func eachResult(it *op.Item, visit func(*record.Sample)) {
	visit(&it.Sample)
	for i := range it.Children {
		visit(&it.Children[i])
	}
}

func astrayTarget(it *op.Item, f *record.Field) *astray {
	scalar := f.Value.Kind == record.Tensor && f.Value.Shape.Rank() == 0 // as the usual label, which must cost nothing
	if f.Value.Marks&targets.Astray == 0 || scalar {
		return nil
	}
	role := targets.Guess(f.Name, f.Value, false)
	if role == record.NoRole {
		return nil
	}
	a := &astray{role: role, digest: maphash.Bytes(digestSeed, f.Value.Data)}
	for _, field := range it.Fields {
		a.fields = append(a.fields, field.Name)
	}
	return a
}

func (h hidden) restore(s *record.Sample) {
	for i := range s.Fields {
		name, v := s.Fields[i].Name, &s.Fields[i].Value
		switch {
		case name == h.field:
			v.Marks |= h.marks
			if h.keypoints {
				changeRole(v, record.NoRole, record.Keypoints)
			}
		case h.astray != nil && h.astray.became(name, v):
			v.Marks |= h.marks | targets.Known
		}
	}
}

// became reports whether a field is new, and holds the target or one of its kind.
func (a *astray) became(name string, v *record.Value) bool {
	if slices.Contains(a.fields, name) {
		return false
	}
	return targets.Guess(name, *v, false) == a.role || len(v.Data) > 0 && maphash.Bytes(digestSeed, v.Data) == a.digest
}

// changeRole also reaches the rows of a batch's list.
func changeRole(v *record.Value, from, to record.Role) {
	if v.Role != from || (v.Kind != record.Tensor && v.Kind != record.List) {
		return
	}
	v.Role, v.Items = to, slices.Clone(v.Items)
	for i := range v.Items {
		changeRole(&v.Items[i], from, to)
	}
}
