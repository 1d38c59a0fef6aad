package parquet

import (
	"fmt"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
)

// widenable are the types that writers choose among, file by file, for one column. pandas makes
// floats of the integers in any file that has a null.
var widenable = []record.DType{record.Int32, record.Int64, record.Float32, record.Float64}

func isInteger(dtype record.DType) bool { return dtype == record.Int32 || dtype == record.Int64 }

// wider returns the type that holds the values of two different ones, if there is one.
func wider(a, b column.Type) (column.Type, bool) {
	if a.Depth != b.Depth || !slices.Contains(widenable, a.DType) || !slices.Contains(widenable, b.DType) {
		return a, false
	}
	if isInteger(a.DType) && isInteger(b.DType) {
		a.DType = record.Int64
	} else {
		a.DType = record.Float64
	}
	return a, true
}

// widen converts cells to a type that wider has returned. It never rounds.
func widen(cells []column.Cell, from, to record.DType) error {
	for i := range cells {
		bits := &cells[i].Bits
		if from == record.Int32 {
			*bits = uint64(int32(*bits))
		}
		switch n := int64(*bits); {
		case from == record.Float32:
			*bits = math.Float64bits(float64(math.Float32frombits(uint32(*bits))))
		case to == record.Int64:
		case float64(n) >= 1<<63 || int64(float64(n)) != n:
			return fmt.Errorf("it is float64 in another file, which cannot hold %d exactly; make the files agree", n)
		default:
			*bits = math.Float64bits(float64(n))
		}
	}
	return nil
}
