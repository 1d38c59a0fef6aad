package plan

import (
	"context"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
	"github.com/cedar-engine/cedar-engine/internal/targets"
)

// wholeSamples runs a user's step that takes whole samples, and so may change a member field or its parent.
// It hides the member fields that would only repeat their parents, and afterwards brings each up to date.
type wholeSamples struct {
	op.Kernel
	ports []string // the fields that the steps name, which they get in any case
}

// Run implements op.Kernel.
func (k wholeSamples) Run(ctx context.Context, c *op.Chunk) error {
	var before map[*op.Item][]record.Field
	for it := range c.Live() {
		for _, f := range members.Fields(&it.Sample) {
			if before == nil {
				before = map[*op.Item][]record.Field{}
			}
			// Wasm may write over its input.
			before[it] = append(before[it], record.Field{Name: f.Name, Value: f.Value.CloneWith(c.Alloc)})
		}
		if before[it] != nil {
			members.DropStored(&it.Sample, k.ports)
		}
	}
	if err := k.Kernel.Run(ctx, c); err != nil {
		return err
	}
	for it := range c.Live() {
		update(&it.Sample, before[it], c.Alloc)
		for i := range it.Children {
			update(&it.Children[i], before[it], c.Alloc)
		}
	}
	return nil
}

// update takes from their parents the member fields that a step has left out or left alone.
func update(s *record.Sample, before []record.Field, alloc members.Alloc) {
	for _, old := range before {
		now, parent := s.Get(old.Name), members.Parent(s, old.Name)
		keepRole(now, old.Value)
		if parent == nil || now != nil && !now.Equal(old.Value) {
			continue
		}
		v, found := members.Reread(parent, old, alloc)
		keepRole(&v, old.Value)
		if emptied := v.Kind == record.Tensor && v.Role != record.NoRole; found || emptied {
			s.Set(old.Name, v)
		}
	}
	if members.Nested(s) {
		members.AddWithRoles(s)
		targets.AddMembers(s, alloc)
	}
}

// keepRole gives a target's role to the array that has taken its place.
func keepRole(v *record.Value, old record.Value) {
	isTarget := targets.Follows(old.Role) || old.Role == record.BoxValues
	if v != nil && isTarget && v.Role == record.NoRole && v.Shape.Rank() > 0 && v.Shape.Rank() == old.Shape.Rank() {
		v.Role = old.Role
	}
}
