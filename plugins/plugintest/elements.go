package plugintest

import (
	"encoding/binary"
	"math"

	"github.com/cedar-engine/cedar-engine/core/record"
)

func isFloat(d record.DType) bool { return d >= record.Float16 }

func isSigned(d record.DType) bool {
	return d == record.Int8 || d == record.Int16 || d == record.Int32 || d == record.Int64
}

func bitsAt(v record.Value, i int) uint64 {
	var word [8]byte
	size := v.DType.Size()
	copy(word[:], v.Data[i*size:(i+1)*size])
	return binary.LittleEndian.Uint64(word[:])
}

func setBits(v record.Value, i int, bits uint64) {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], bits)
	size := v.DType.Size()
	copy(v.Data[i*size:(i+1)*size], word[:])
}

// setElement stores x, which for an integer type must not be negative.
func setElement(v record.Value, i int, x float64) {
	switch v.DType {
	case record.Float64:
		setBits(v, i, math.Float64bits(x))
	case record.Float32:
		setBits(v, i, uint64(math.Float32bits(float32(x))))
	case record.BFloat16:
		setBits(v, i, uint64(record.ToBFloat16(float32(x))))
	case record.Float16:
		setBits(v, i, uint64(record.ToFloat16(x)))
	default:
		setBits(v, i, uint64(math.Round(x)))
	}
}
