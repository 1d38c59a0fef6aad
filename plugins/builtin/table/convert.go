package table

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// numeric is the elements that Go can compute with, which leaves out booleans and float16.
type numeric interface {
	uint8 | int8 | uint16 | int16 | uint32 | int32 | uint64 | int64 | float32 | float64
}

func isFloat(dtype record.DType) bool {
	return dtype == record.Float16 || dtype == record.BFloat16 || dtype == record.Float32 || dtype == record.Float64
}

// convertTensor returns v itself if it has the type already.
func convertTensor(c *op.Chunk, v record.Value, dtype record.DType) (record.Value, error) {
	if v.DType == dtype {
		return v, nil
	}
	out := c.Tensor(dtype, v.Role, v.Shape)
	if convertQuickly(out, v) {
		return out, nil
	}
	for i, from, to := 0, v.DType.Size(), dtype.Size(); i < v.Shape.Len(); i++ {
		if n := load(v.DType, v.Data[i*from:]); !n.store(dtype, out.Data[i*to:]) {
			return v, fmt.Errorf("it holds %s, which does not fit", n)
		}
	}
	return out, nil
}

// convertQuickly does the usual conversions. It reports false for any other, and if a value does not fit.
func convertQuickly(out, v record.Value) bool {
	if isFloat(v.DType) && !isFloat(out.DType) {
		return false
	}
	switch v.DType {
	case record.Bool, record.Uint8:
		return convertFrom[uint8](out, v)
	case record.Int8:
		return convertFrom[int8](out, v)
	case record.Uint16:
		return convertFrom[uint16](out, v)
	case record.Int16:
		return convertFrom[int16](out, v)
	case record.Uint32:
		return convertFrom[uint32](out, v)
	case record.Int32:
		return convertFrom[int32](out, v)
	case record.Uint64:
		return convertFrom[uint64](out, v)
	case record.Int64:
		return convertFrom[int64](out, v)
	case record.Float32:
		return convertFrom[float32](out, v)
	case record.Float64:
		return convertFrom[float64](out, v)
	}
	return false
}

func convertFrom[From numeric](out, v record.Value) bool {
	from := record.Elements[From](v)
	switch out.DType {
	case record.Float32:
		to := record.Elements[float32](out)[:len(from)]
		for i, x := range from {
			to[i] = float32(float64(x)) // It is rounded twice, as a number is.
		}
	case record.Float64:
		to := record.Elements[float64](out)[:len(from)]
		for i, x := range from {
			to[i] = float64(x)
		}
	case record.Int32:
		return convertIntegers(record.Elements[int32](out), from)
	case record.Int64:
		return convertIntegers(record.Elements[int64](out), from)
	default:
		return false
	}
	return true
}

func convertIntegers[To int32 | int64, From numeric](to []To, from []From) bool {
	to = to[:len(from)]
	for i, x := range from {
		y := To(x)
		if From(y) != x || (y < 0) != (x < 0) {
			return false
		}
		to[i] = y
	}
	return true
}

// holding is dtype if that can hold n, and otherwise the usual type that holds n and dtype's own values.
func holding(dtype record.DType, n number) record.DType {
	var element [8]byte
	for _, candidate := range []record.DType{dtype, record.Int64} {
		if isFloat(candidate) || n.store(candidate, element[:]) && load(candidate, element[:]).equals(n) {
			return candidate
		}
	}
	return record.Float64
}
