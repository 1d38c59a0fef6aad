// Package lists shows any value that users take for a list as its items.
package lists

import "github.com/cedar-engine/cedar-engine/core/record"

// MayHaveItems reports whether a value of this type can be a list.
func MayHaveItems(t record.Type) bool {
	if t.Kind == record.Tensor {
		return (t.Shape == nil || len(t.Shape) > 0) && !isWhole(t.Role, len(t.Shape))
	}
	return t.Kind == record.List || t.Kind == record.Null
}

// isWhole reports whether a tensor is one picture or sound, and no stack of them.
func isWhole(role record.Role, rank int) bool {
	return (role == record.Image || role == record.Planar) && rank <= 3 || (role == record.Audio || role == record.Mask) && rank <= 2
}

// Items returns those of a List, or the rows of a tensor, which is what a list of like numbers or arrays becomes.
func Items(v record.Value) (items []record.Value, ok bool) {
	if v.Kind != record.Tensor || v.Shape.Rank() == 0 || isWhole(v.Role, v.Shape.Rank()) {
		return v.Items, v.Kind == record.List
	}
	row := record.Value{Kind: record.Tensor, DType: v.DType, Role: v.Role, Shared: v.Shared, Shape: record.Dims(v.Shape.Slice()[1:]...)}
	size := row.Shape.Len() * v.DType.Size()
	items = make([]record.Value, v.Shape.Dim(0))
	for i := range items {
		row.Data = v.Data[i*size:][:size:size]
		items[i] = row
	}
	return items, true
}
