package record

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// AnyDim is a dimension whose size is not known before a sample arrives.
const AnyDim = -1

// Type is what is known of a field before any data is read. A zero member is not known, so the
// zero Type fits every value.
type Type struct {
	Kind  Kind  `json:"kind,omitzero"`
	DType DType `json:"dtype,omitzero"`
	Role  Role  `json:"role,omitzero"`
	// Shape is nil where the rank is not known, and empty for a scalar.
	Shape []int `json:"shape,omitzero"`
	// Present, in a type that says nothing else, is that of the values which have no null in them. A null
	// has no type of its own, so only this tells a step what to put in its place.
	Present *Type `json:"present,omitzero"`
	// Members, if not nil, describes all the leaves of the structs in the value, by their paths.
	Members map[string]Member `json:"members,omitzero"`
	// Uniform means that the value is a struct, and that all samples have the same members in it.
	Uniform bool `json:"uniform,omitzero"`
	// Varies means that the values are known to differ in kind, so that a batch lists them.
	Varies bool `json:"varies,omitzero"`
}

// OrNull is the type of a field that has type t, but for nulls.
func (t Type) OrNull() Type {
	if t.Kind == Null {
		return t
	}
	return Type{Present: &t}
}

// Or is what is known of a value that has one type or the other.
func (t Type) Or(other Type) Type {
	switch {
	case !t.NotNull().Equal(other.NotNull()):
		return Type{Varies: t.Varies || other.Varies}
	case other.Present != nil:
		t, other = other, t
	}
	if mine, theirs := t.NotNull(), other.NotNull(); !reflect.DeepEqual(mine.Members, theirs.Members) || mine.Uniform != theirs.Uniform {
		t = t.WithMembers(nil)
	}
	t.Varies = t.Varies || other.Varies
	return t
}

// NotNull is what is known of the values that have no null in them.
func (t Type) NotNull() Type {
	if t.Present != nil {
		return *t.Present
	}
	return t
}

// TensorType is the type of a tensor of known rank. With no dims it is a scalar.
func TensorType(dtype DType, role Role, dims ...int) Type {
	return Type{Kind: Tensor, DType: dtype, Role: role, Shape: append([]int{}, dims...)}
}

// Type is v's exact type.
func (v Value) Type() Type {
	t := Type{Kind: v.Kind, DType: v.DType, Role: v.Role}
	if v.Kind == Tensor {
		t.Shape = v.Shape.Slice()
	}
	return t
}

// Conflicts reports whether no value can have both types. Roles never conflict.
func (t Type) Conflicts(other Type) bool {
	if differ(t.Kind, other.Kind) || differ(t.DType, other.DType) {
		return true
	}
	return t.Shape != nil && other.Shape != nil &&
		!slices.EqualFunc(t.Shape, other.Shape, func(a, b int) bool { return a == b || a == AnyDim || b == AnyDim })
}

func differ[E ~uint8](a, b E) bool { return a != 0 && b != 0 && a != b }

// Equal reports whether both types say the same.
func (t Type) Equal(other Type) bool {
	return t.Kind == other.Kind && t.DType == other.DType && t.Role == other.Role &&
		(t.Shape == nil) == (other.Shape == nil) && slices.Equal(t.Shape, other.Shape)
}

// Size is the number of bytes in a value of this type, where the type fixes that.
func (t Type) Size() (n int, known bool) {
	if t.Kind != Tensor || !t.DType.Valid() || t.Shape == nil || slices.Contains(t.Shape, AnyDim) {
		return 0, false
	}
	return Dims(t.Shape...).Len() * t.DType.Size(), true
}

// String gives a short form such as u8[?,?,3], i64 or bytes.
func (t Type) String() string {
	if t.Kind == Null {
		return "any"
	}
	if t.Kind != Tensor {
		return t.Kind.String()
	}
	name := "tensor"
	if t.DType.Valid() {
		name = dtypes[t.DType].short
	}
	if t.Shape == nil {
		return name + "[...]"
	}
	if len(t.Shape) == 0 {
		return name
	}
	dims := make([]string, len(t.Shape))
	for i, d := range t.Shape {
		dims[i] = "?"
		if d != AnyDim {
			dims[i] = strconv.Itoa(d)
		}
	}
	return name + "[" + strings.Join(dims, ",") + "]"
}
