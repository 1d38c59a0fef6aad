package targets

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
)

// AddMembers makes member fields of what a sample's structs hold that may be a target, so that it can be
// watched while a user's step runs.
func AddMembers(s *record.Sample, alloc members.Alloc) {
	if slices.ContainsFunc(s.Fields, func(f record.Field) bool { return isImage(&f) }) {
		s.Fields = append(s.Fields, members.Leaves(s, NamesTarget, alloc)...)
	}
}

// checkMembers judges the leaves of the structs that stayed behind, but for those that have a member field.
func checkMembers(batch *record.Sample, f *record.Field, batched bool) error {
	if !f.Value.HoldsStruct() {
		return nil
	}
	for _, path := range f.Value.Leaves(f.Name) {
		if batch.Get(path) != nil {
			continue
		}
		v, _ := members.Read(f, path, record.Member{}, record.NewAligned)
		if err := check(path, v, batched); err != nil {
			return err
		}
	}
	return nil
}
