package wasmhost

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

const mostChannels = 4

// checkLayout refuses an image with its channels first where the operator takes them last. The two have
// the same type, so the operator would read channels as rows.
func checkLayout(field string, have record.Role, port *op.Port) error {
	if port.Role == record.Image && have == record.Planar {
		return fmt.Errorf("field %q: the image has its channels first; put this step before channels_first", field)
	}
	return nil
}

// keepRole gives a value the role of the one that it replaces, since a new tensor has none in any SDK.
func keepRole(v, before *record.Value) {
	if before == nil || v.Kind != before.Kind {
		return
	}
	for name, member := range v.Members() {
		keepRole(member, before.Member(name))
	}
	for i := 0; v.Kind == record.List && i < min(len(v.Items), len(before.Items)); i++ {
		keepRole(&v.Items[i], &before.Items[i])
	}
	rank := v.Shape.Rank()
	sameRank := rank == before.Shape.Rank()
	// An SDK's Image is its only view with three dimensions, so a stack of masks may be made as one.
	if v.Role != record.NoRole && (v.Role != record.Image || before.Role != record.Mask || !sameRank) {
		return
	}
	switch before.Role {
	case record.Image, record.Planar:
		if sameRank {
			v.Role = layoutOf(v.Shape, before.Role)
		}
	case record.Mask:
		if sameRank || rank >= 2 {
			v.Role = before.Role
		}
	case record.Boxes, record.BoxValues, record.Keypoints:
		if sameRank || rank > 0 {
			v.Role = before.Role
		}
	default:
		if sameRank {
			v.Role = before.Role
		}
	}
}

// layoutOf follows an image's channels if its shape shows that they have moved.
func layoutOf(shape record.Shape, before record.Role) record.Role {
	rank := shape.Rank()
	if rank < 3 {
		return before
	}
	first, last := shape.Dim(rank-3) <= mostChannels, shape.Dim(rank-1) <= mostChannels
	switch {
	case first == last:
		return before
	case first:
		return record.Planar
	}
	return record.Image
}
