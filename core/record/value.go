// Package record holds samples, their values and types, and the frame that carries them across
// every boundary.
package record

import (
	"bytes"
	"slices"
	"unsafe"
)

// MaxRank is the largest number of dimensions that a tensor can have.
const MaxRank = 8

// Shape is a tensor's dimensions, outermost first. It is a comparable value, so that passing one
// around allocates nothing. The zero Shape is that of a scalar.
type Shape struct {
	dims [MaxRank]int32
	rank uint8
}

// Dims makes a Shape. It panics past MaxRank dimensions.
func Dims(dims ...int) Shape {
	s := Shape{rank: uint8(len(dims))}
	for i, d := range dims {
		s.dims[i] = int32(d)
	}
	return s
}

// Rank is the number of dimensions.
func (s Shape) Rank() int { return int(s.rank) }

// Dim is the size of dimension i.
func (s Shape) Dim(i int) int { return int(s.dims[:s.rank][i]) }

// Len is the number of elements.
func (s Shape) Len() int {
	n := 1
	for _, d := range s.dims[:s.rank] {
		n *= int(d)
	}
	return n
}

// Slice returns the dimensions in a new slice, which is never nil.
func (s Shape) Slice() []int {
	dims := make([]int, s.rank)
	for i := range dims {
		dims[i] = int(s.dims[i])
	}
	return dims
}

// Value is the content of one field.
type Value struct {
	Kind  Kind
	DType DType // of a Tensor
	Role  Role
	// Shared means that others see the same Data, so it must not be written to.
	Shared bool
	// Marks are the engine's own notes on how the value lies to its image. Plugins never see them, and
	// batches have none. A step that makes a value of another one carries them over.
	Marks uint16
	Shape Shape   // of a Tensor
	Data  []byte  // dense row-major elements, raw bytes, or UTF-8
	Items []Value // of a List or a Struct
}

// NewTensor wraps elements, without a copy. With no dims it is a scalar, of one element.
func NewTensor[T Element](elements []T, dims ...int) Value {
	dtype := DTypeOf[T]()
	data := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(elements))), len(elements)*dtype.Size())
	return Value{Kind: Tensor, DType: dtype, Shape: Dims(dims...), Data: data}
}

// NewScalar makes a tensor with no dimensions.
func NewScalar[T Element](x T) Value { return NewTensor([]T{x}) }

// NewBytes wraps data, without a copy.
func NewBytes(data []byte) Value { return Value{Kind: Bytes, Data: data} }

// NewString wraps s, without a copy.
func NewString(s string) Value {
	return Value{Kind: String, Shared: true, Data: unsafe.Slice(unsafe.StringData(s), len(s))}
}

// NewList wraps items, without a copy.
func NewList(items []Value) Value { return Value{Kind: List, Items: items} }

// Elements views v's data as elements of T. The caller checks v.DType first.
func Elements[T Element](v Value) []T {
	size := int(unsafe.Sizeof(*new(T)))
	if len(v.Data) < size {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(v.Data))), len(v.Data)/size)
}

// Size is the number of payload bytes, those of a list's items included.
func (v Value) Size() int {
	n := len(v.Data)
	for i := range v.Items {
		n += v.Items[i].Size()
	}
	return n
}

// Clone copies v and its payloads to new memory.
func (v Value) Clone() Value {
	return v.CloneWith(func(n int) []byte { return NewAligned(n) })
}

// CloneWith copies v and its payloads into memory from alloc.
func (v Value) CloneWith(alloc func(n int) []byte) Value {
	v.copyItems()
	v.copyPayloads(alloc)
	return v
}

func (v *Value) copyPayloads(alloc func(n int) []byte) {
	v.Shared = false
	if len(v.Data) > 0 {
		data := alloc(len(v.Data))
		copy(data, v.Data)
		v.Data = data
	} else if v.Data != nil {
		v.Data = nil
	}
	for i := range v.Items {
		v.Items[i].copyPayloads(alloc)
	}
}

// copyItems gives v items of its own at every depth, in one allocation.
func (v *Value) copyItems() {
	if len(v.Items) > 0 {
		v.moveItems(make([]Value, v.countItems()))
	}
}

func (v *Value) countItems() int {
	n := len(v.Items)
	for i := range v.Items {
		if len(v.Items[i].Items) > 0 {
			n += v.Items[i].countItems()
		}
	}
	return n
}

func (v *Value) moveItems(room []Value) (rest []Value) {
	n := copy(room, v.Items)
	v.Items, rest = room[:n:n], room[n:]
	for i := range v.Items {
		if len(v.Items[i].Items) > 0 {
			rest = v.Items[i].moveItems(rest)
		}
	}
	return rest
}

// Share returns v marked as Shared, a list's items included.
func (v Value) Share() Value {
	v.copyItems()
	v.markShared()
	return v
}

func (v *Value) markShared() {
	v.Shared = true
	for i := range v.Items {
		v.Items[i].markShared()
	}
}

// Equal reports whether v and other have the same type, role and bytes.
func (v Value) Equal(other Value) bool {
	return v.Kind == other.Kind && v.DType == other.DType && v.Role == other.Role && v.Shape == other.Shape &&
		bytes.Equal(v.Data, other.Data) && slices.EqualFunc(v.Items, other.Items, Value.Equal)
}

// NewAligned returns n zero bytes that can be viewed as any element type.
func NewAligned(n int) []byte {
	words := make([]uint64, (n+7)/8)
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), n)
}
