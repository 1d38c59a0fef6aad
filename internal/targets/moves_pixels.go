package targets

import (
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

func notMoved(name string) error {
	return fmt.Errorf("an operator with the property moves_pixels does not write field %q, which so no longer fits its image. "+
		"Make it a warp, which moves all targets, or let it move that field too. If the field is not needed, drop it with `select`. %s", name, orStay)
}

// CheckMoved refuses a user's step that moves pixels beside a target which it does not write.
func CheckMoved(step *op.Step, in record.Schema) error {
	if !movesImage(step, func(name string) record.Role { return in.Fields[name].Role }) || step.Opaque {
		return nil
	}
	for _, name := range in.Names() {
		if Follows(in.Fields[name].Role) && !slices.Contains(step.Writes, name) {
			return notMoved(name)
		}
	}
	return nil
}

// movesImage is false for a step that is applied to a mask alone, and for one that answers for the targets.
func movesImage(step *op.Step, role func(field string) record.Role) bool {
	isImage := func(name string) bool { return !Follows(role(name)) }
	return step.MovesPixels && !step.WithTargets && (step.Opaque || slices.ContainsFunc(step.Writes, isImage))
}

// contents has a digest of each image and target, for a step that moves pixels and declares no fields.
func (u UserStep) contents(s *record.Sample) map[string]uint64 {
	if !u.Step.MovesPixels || !u.Step.Opaque {
		return nil
	}
	digests := map[string]uint64{}
	for i := range s.Fields {
		if f := &s.Fields[i]; isImage(f) || Follows(roleOf(s, f)) {
			var h maphash.Hash
			h.SetSeed(digestSeed)
			hashValue(&h, &f.Value, false)
			digests[f.Name] = h.Sum64()
		}
	}
	return digests
}

// markUnwritten is CheckMoved for the targets that only the samples show. A step that takes the whole sample has
// written what it has changed or named.
func (u UserStep) markUnwritten(before map[string]uint64, s *record.Sample, named []string) {
	role := func(name string) record.Role {
		if v := s.Get(name); v != nil {
			return v.Role
		}
		return record.NoRole
	}
	if !movesImage(u.Step, role) {
		return
	}
	after := u.contents(s)
	changed := func(f record.Field) bool { return before[f.Name] != after[f.Name] }
	if u.Step.Opaque && !slices.ContainsFunc(s.Fields, func(f record.Field) bool { return isImage(&f) && changed(f) }) {
		return
	}
	for i := range s.Fields {
		f := &s.Fields[i]
		written := slices.Contains(u.Step.Writes, f.Name)
		if u.Step.Opaque {
			written = changed(*f) || slices.Contains(named, f.Name) || isBlank(&f.Value)
		}
		if !written && Follows(roleOf(s, f)) && f.Value.Marks&Stays == 0 {
			f.Value.Marks |= Unwritten
		}
	}
}

// isBlank reports whether all bytes are alike, as in a target that is empty, which no move would change.
func isBlank(v *record.Value) bool {
	return !slices.ContainsFunc(v.Data, func(b byte) bool { return b != v.Data[0] }) &&
		!slices.ContainsFunc(v.Items, func(item record.Value) bool { return !isBlank(&item) })
}
