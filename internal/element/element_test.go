package element

import (
	"math"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/record"
)

func TestEachTypeIsReadAtItsPlace(t *testing.T) {
	halves := func(dtype record.DType, bits uint16) record.Value {
		v := record.NewTensor([]uint16{0, bits}, 2)
		v.DType = dtype
		return v
	}
	for _, c := range []struct {
		v     record.Value
		exact any
		float float64
	}{
		{record.NewTensor([]bool{false, true}, 2), true, 1},
		{record.NewTensor([]uint8{1, 255}, 2), uint64(255), 255},
		{record.NewTensor([]int16{1, -2}, 2), int64(-2), -2},
		{record.NewTensor([]int64{1, math.MinInt64 + 1}, 2), int64(math.MinInt64 + 1), -(1 << 63)},
		{record.NewTensor([]uint64{1, math.MaxUint64}, 2), uint64(math.MaxUint64), 1 << 64},
		{halves(record.Float16, 0xbe00), float32(-1.5), -1.5},
		{halves(record.BFloat16, 0xbfc0), float32(-1.5), -1.5},
		{record.NewTensor([]float32{1, 0.25}, 2), float32(0.25), 0.25},
		{record.NewTensor([]float64{1, 0.1}, 2), 0.1, 0.1},
	} {
		if exact, float := Exact(c.v, 1), Float(c.v, 1); exact != c.exact || float != c.float {
			t.Errorf("%s: got %v and %v", c.v.DType, exact, float)
		}
	}
}
