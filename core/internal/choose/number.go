package choose

import "github.com/cedar-engine/cedar-engine/core/record"

// number returns a tensor's only element. It reports false for any other value.
func number(v record.Value) (float64, bool) {
	if v.Kind != record.Tensor || v.Shape.Len() != 1 {
		return 0, false
	}
	switch v.DType {
	case record.Bool, record.Uint8:
		return float64(v.Data[0]), true
	case record.Int8:
		return float64(record.Elements[int8](v)[0]), true
	case record.Uint16:
		return float64(record.Elements[uint16](v)[0]), true
	case record.Int16:
		return float64(record.Elements[int16](v)[0]), true
	case record.Uint32:
		return float64(record.Elements[uint32](v)[0]), true
	case record.Int32:
		return float64(record.Elements[int32](v)[0]), true
	case record.Uint64:
		return float64(record.Elements[uint64](v)[0]), true
	case record.Int64:
		return float64(record.Elements[int64](v)[0]), true
	case record.Float16:
		return record.FromFloat16(record.Elements[uint16](v)[0]), true
	case record.BFloat16:
		return float64(record.FromBFloat16(record.Elements[uint16](v)[0])), true
	case record.Float32:
		return float64(record.Elements[float32](v)[0]), true
	case record.Float64:
		return record.Elements[float64](v)[0], true
	}
	return 0, false
}
