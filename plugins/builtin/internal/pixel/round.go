package pixel

import (
	"math"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// Round converts the float32 values in src to the nearest Float16 or BFloat16, the even one in a tie.
func Round(dst, src []byte, dtype record.DType) {
	out, values := record.Elements[uint16](record.Value{Data: dst}), floats(src)
	for i := vectorRound(dst, src, dtype); i < len(values); i++ {
		if dtype == record.BFloat16 {
			out[i] = record.ToBFloat16(values[i])
		} else {
			out[i] = toFloat16(values[i])
		}
	}
}

// toFloat16 is record.ToFloat16, with a short cut for normal numbers.
func toFloat16(x float32) uint16 {
	const smallest, largest, rebias = 0x38800000, 0x477fe000, (127 - 15) << 23
	bits := math.Float32bits(x)
	size := bits &^ (1 << 31)
	if size < smallest || size > largest {
		return record.ToFloat16(float64(x))
	}
	return uint16(bits>>16&0x8000 | (size-rebias+0xfff+size>>13&1)>>13)
}
