// Package element reads single elements of a tensor of any type. Kernels use record.Elements, which is faster.
package element

import (
	"encoding/binary"
	"math"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// Exact returns element i as a bool, an int64, a uint64, a float64, or for the shorter floats a float32.
func Exact(v record.Value, i int) any {
	switch v.DType {
	case record.Bool:
		return bits(v, i) != 0
	case record.Int8, record.Int16, record.Int32, record.Int64:
		return signed(v, i)
	case record.Float16, record.BFloat16, record.Float32:
		return float32(Float(v, i))
	case record.Float64:
		return Float(v, i)
	}
	return bits(v, i)
}

// Float returns element i, rounded if it is an integer past 2^53.
func Float(v record.Value, i int) float64 {
	switch v.DType {
	case record.Int8, record.Int16, record.Int32, record.Int64:
		return float64(signed(v, i))
	case record.Float16:
		return record.FromFloat16(uint16(bits(v, i)))
	case record.BFloat16:
		return float64(record.FromBFloat16(uint16(bits(v, i))))
	case record.Float32:
		return float64(math.Float32frombits(uint32(bits(v, i))))
	case record.Float64:
		return math.Float64frombits(bits(v, i))
	}
	return float64(bits(v, i))
}

func bits(v record.Value, i int) uint64 {
	var word [8]byte
	size := v.DType.Size()
	copy(word[:], v.Data[i*size:][:size])
	return binary.LittleEndian.Uint64(word[:])
}

func signed(v record.Value, i int) int64 {
	unused := 64 - 8*v.DType.Size()
	return int64(bits(v, i)) << unused >> unused
}
