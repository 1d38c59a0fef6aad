package record

import (
	"math"
	"slices"
)

// Member describes what one path into a field leads to.
type Member struct {
	Type Type `json:"type,omitzero"`
	// DType is that of its numbers, if it has only numbers, and Depth counts the lists around each.
	DType DType `json:"dtype,omitzero"`
	Depth int   `json:"depth,omitzero"`
	// Exact means that each number is stored as DType. In JSON, whole numbers may stand beside fractions.
	Exact bool `json:"exact,omitzero"`
	// Objects means that the path ends at a list of structs, whose members have longer paths.
	Objects bool `json:"objects,omitzero"`
}

// Pack gives a part of a struct the form of a field. Lists of numbers become one tensor where they have
// no nulls and are of equal length. Numbers get the member's DType if that holds them exactly.
func (m Member) Pack(v Value, alloc func(n int) []byte) Value {
	switch {
	case v.Kind == Tensor:
		if v.Role == Numbers {
			v.Role = NoRole
		}
		v, _ = exactly(v, m.DType, alloc)
	case v.Kind != List || v.HoldsStruct():
	case len(v.Items) > 0:
		m.Depth--
		items := make([]Value, len(v.Items))
		for i := range items {
			items[i] = m.Pack(v.Items[i], alloc)
		}
		if stacked, ok := stack(items, alloc); ok {
			return stacked
		}
		// Numbers beside text are no rows of a table, and stay as they are.
		if !slices.ContainsFunc(items, holdsText) {
			v.Items = items
		}
	case m.DType.Valid() && m.Depth > 0 && m.Depth < MaxRank:
		return Value{Kind: Tensor, DType: m.DType, Shape: Shape{rank: uint8(m.Depth)}}
	}
	return v
}

func holdsText(v Value) bool { return v.Kind == String || slices.ContainsFunc(v.Items, holdsText) }

// stack joins tensors of one shape. Integers beside floats become float64.
func stack(items []Value, alloc func(n int) []byte) (_ Value, ok bool) {
	first := &items[0]
	dtype := first.DType
	for i := range items {
		item := &items[i]
		if item.Kind != Tensor || item.Role != NoRole || item.Shape != first.Shape || item.Shape.rank == MaxRank {
			return Value{}, false
		}
		if item.DType == Float64 {
			dtype = Float64
		}
	}
	out := Value{Kind: Tensor, DType: dtype, Shape: Shape{rank: first.Shape.rank + 1}}
	out.Shape.dims[0] = int32(len(items))
	copy(out.Shape.dims[1:], first.Shape.dims[:])
	out.Data = alloc(out.Shape.Len() * dtype.Size())
	rest := out.Data
	for i := range items {
		item, ok := exactly(items[i], dtype, alloc)
		if !ok {
			return Value{}, false
		}
		rest = rest[copy(rest, item.Data):]
	}
	return out, true
}

// exactly converts a tensor of JSON's or Python's numbers, unless that would change one.
func exactly(v Value, to DType, alloc func(n int) []byte) (_ Value, ok bool) {
	if v.DType == to {
		return v, true
	}
	if !to.Valid() || v.DType != Int64 && v.DType != Uint64 && v.DType != Float64 {
		return v, false
	}
	data := alloc(v.Shape.Len() * to.Size())
	switch v.DType {
	case Int64:
		ok = convertTo(Elements[int64](v), to, data)
	case Uint64:
		ok = convertTo(Elements[uint64](v), to, data)
	default:
		ok = to == Float32 && convertAll[float32](Elements[float64](v), data)
	}
	if ok {
		v.DType, v.Data, v.Shared = to, data, false
	}
	return v, ok
}

func convertTo[F int64 | uint64](from []F, to DType, data []byte) bool {
	switch to {
	case Uint8:
		return convertAll[uint8](from, data)
	case Int8:
		return convertAll[int8](from, data)
	case Uint16:
		return convertAll[uint16](from, data)
	case Int16:
		return convertAll[int16](from, data)
	case Uint32:
		return convertAll[uint32](from, data)
	case Int32:
		return convertAll[int32](from, data)
	case Uint64:
		return convertAll[uint64](from, data)
	case Int64:
		return convertAll[int64](from, data)
	case Float32:
		return convertAll[float32](from, data)
	case Float64:
		return convertAll[float64](from, data)
	}
	return false
}

type number interface {
	uint8 | int8 | uint16 | int16 | uint32 | int32 | uint64 | int64 | float32 | float64
}

func convertAll[T, F number](from []F, data []byte) bool {
	to := Elements[T](Value{Data: data})
	for i, x := range from {
		to[i] = T(x)
		if (F(to[i]) != x || (to[i] < 0) != (x < 0)) && !math.IsNaN(float64(x)) {
			return false
		}
	}
	return true
}
