package record

import "fmt"

// DType is the element type of a tensor. The numbers are part of the frame encoding.
type DType uint8

// The element types. Elements are little-endian.
const (
	Bool DType = iota + 1
	Uint8
	Int8
	Uint16
	Int16
	Uint32
	Int32
	Uint64
	Int64
	Float16
	Float32
	Float64
	BFloat16
)

var dtypes = [...]struct {
	name, short string
	size        int
}{
	Bool: {"bool", "bool", 1}, Uint8: {"uint8", "u8", 1}, Int8: {"int8", "i8", 1},
	Uint16: {"uint16", "u16", 2}, Int16: {"int16", "i16", 2},
	Uint32: {"uint32", "u32", 4}, Int32: {"int32", "i32", 4},
	Uint64: {"uint64", "u64", 8}, Int64: {"int64", "i64", 8},
	Float16: {"float16", "f16", 2}, Float32: {"float32", "f32", 4}, Float64: {"float64", "f64", 8},
	BFloat16: {"bfloat16", "bf16", 2},
}

// Valid reports whether d is one of the element types.
func (d DType) Valid() bool { return d >= Bool && d <= BFloat16 }

// Size is the number of bytes in one element, or 0 for an invalid type.
func (d DType) Size() int {
	if !d.Valid() {
		return 0
	}
	return dtypes[d].size
}

// String is NumPy's name for the type.
func (d DType) String() string {
	if !d.Valid() {
		return fmt.Sprintf("dtype(%d)", uint8(d))
	}
	return dtypes[d].name
}

// MarshalText writes NumPy's name for the type.
func (d DType) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads NumPy's name for the type.
func (d *DType) UnmarshalText(text []byte) error {
	for candidate := Bool; candidate.Valid(); candidate++ {
		if dtypes[candidate].name == string(text) {
			*d = candidate
			return nil
		}
	}
	return fmt.Errorf("unknown dtype %q: use a NumPy name such as uint8, int64 or float32", text)
}

// Element is a Go type that a tensor can be viewed as.
type Element interface {
	bool | uint8 | int8 | uint16 | int16 | uint32 | int32 | uint64 | int64 | float32 | float64
}

// DTypeOf is the element type that matches T.
func DTypeOf[T Element]() DType {
	switch any(*new(T)).(type) {
	case bool:
		return Bool
	case uint8:
		return Uint8
	case int8:
		return Int8
	case uint16:
		return Uint16
	case int16:
		return Int16
	case uint32:
		return Uint32
	case int32:
		return Int32
	case uint64:
		return Uint64
	case int64:
		return Int64
	case float32:
		return Float32
	default:
		return Float64
	}
}
