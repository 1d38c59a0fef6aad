package preview

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// reader returns a function that gives a tensor's elements, whatever their type.
func reader(v record.Value) func(i int) float64 {
	switch v.DType {
	case record.Int8:
		return readerOf[int8](v)
	case record.Uint16:
		return readerOf[uint16](v)
	case record.Int16:
		return readerOf[int16](v)
	case record.Uint32:
		return readerOf[uint32](v)
	case record.Int32:
		return readerOf[int32](v)
	case record.Uint64:
		return readerOf[uint64](v)
	case record.Int64:
		return readerOf[int64](v)
	case record.Float16:
		halves := record.Elements[uint16](v)
		return func(i int) float64 { return record.FromFloat16(halves[i]) }
	case record.BFloat16:
		halves := record.Elements[uint16](v)
		return func(i int) float64 { return float64(record.FromBFloat16(halves[i])) }
	case record.Float32:
		return readerOf[float32](v)
	case record.Float64:
		return readerOf[float64](v)
	}
	return readerOf[uint8](v)
}

func readerOf[T uint8 | int8 | uint16 | int16 | uint32 | int32 | uint64 | int64 | float32 | float64](v record.Value) func(int) float64 {
	elements := record.Elements[T](v)
	return func(i int) float64 { return float64(elements[i]) }
}

// elementText is exact for integers, which a float64 would round.
func elementText(v record.Value, i int) string {
	switch v.DType {
	case record.Bool:
		return fmt.Sprint(v.Data[i] != 0)
	case record.Int64:
		return fmt.Sprint(record.Elements[int64](v)[i])
	case record.Uint64:
		return fmt.Sprint(record.Elements[uint64](v)[i])
	case record.Float16, record.BFloat16, record.Float32, record.Float64:
		return fmt.Sprintf("%.6g", reader(v)(i))
	}
	return fmt.Sprint(int64(reader(v)(i)))
}
