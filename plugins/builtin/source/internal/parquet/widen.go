package parquet

import (
	"fmt"
	"math"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

var signedOfSize = map[int]record.DType{1: record.Int8, 2: record.Int16, 4: record.Int32, 8: record.Int64}

func isFloat(d record.DType) bool {
	return d == record.Float16 || d == record.Float32 || d == record.Float64
}

func isSigned(d record.DType) bool {
	return d == record.Int8 || d == record.Int16 || d == record.Int32 || d == record.Int64
}

func isNumber(d record.DType) bool { return d.Valid() && d != record.Bool }

// wider returns the type that best holds the values of two, if there is one. Writers choose a column's
// width file by file, and pandas makes floats of the integers in any file that has a null.
func wider(a, b column.Type) (column.Type, bool) {
	if a == b || a.Depth != b.Depth || !isNumber(a.DType) || !isNumber(b.DType) {
		return a, a == b
	}
	if a.DType.Size() < b.DType.Size() {
		a, b = b, a
	}
	switch {
	case isFloat(a.DType) != isFloat(b.DType):
		a.DType = record.Float64
	case isSigned(a.DType) == isSigned(b.DType):
	case !isSigned(a.DType) || a.DType.Size() == b.DType.Size():
		a.DType = signedOfSize[min(2*a.DType.Size(), 8)]
	}
	return a, true
}

// convert gives one file's column the type and the unit of all files. It never rounds, but fails the leaf.
// Streamed says that the type is that of only some files.
func (v *values) convert(to *leaf, streamed bool) {
	from := v.leaf
	if from.Type == to.Type && from.Clock == to.Clock {
		return
	}
	var misfit error
	if both, ok := wider(from.Type, to.Type); !ok || both != to.Type || from.Clock.Counts != to.Clock.Counts || from.Clock.Unit < to.Clock.Unit {
		misfit = fmt.Errorf("it holds a value of %s, though the file's statistics say that all are null", from.describe())
		if streamed {
			misfit = fmt.Errorf("it is %s here, which does not fit %s; %s", from.describe(), to.describe(), shards.NotAtStart)
		}
	}
	converted := buffers.Extend(nil, v.count*to.width())
	clear(converted)
	for i := range v.count {
		if v.isNull(i) || v.faults[i] != nil {
			continue
		}
		bits, err := uint64(0), misfit
		if err == nil {
			bits, err = widen(bitsAt(v.fixed, i, from.width()), from.DType, to.DType)
		}
		if err == nil && from.Clock != to.Clock {
			bits, err = from.Clock.rescale(bits, to.Clock)
		}
		if putBits(converted, i, to.width(), bits); err != nil {
			v.fail(i, err)
		}
	}
	buffers.Put(v.fixed)
	v.fixed, v.leaf = converted, new(*from)
	v.Kind, v.DType, v.Clock = to.Kind, to.DType, to.Clock
}

// widen converts a number to a type that wider has returned.
func widen(bits uint64, from, to record.DType) (uint64, error) {
	var x float64
	unused := 64 - 8*from.Size()
	switch {
	case from == to:
		return bits, nil
	case from == record.Float16:
		x = record.FromFloat16(uint16(bits))
	case from == record.Float32:
		x = float64(math.Float32frombits(uint32(bits)))
	case isSigned(from):
		n := int64(bits) << unused >> unused
		if !isFloat(to) {
			return uint64(n), nil
		}
		if x = float64(n); x >= 1<<63 || int64(x) != n {
			return 0, cannotHold(to, n)
		}
	default:
		n := bits << unused >> unused
		if !isFloat(to) && n <= math.MaxInt64 {
			return n, nil
		}
		if x = float64(n); !isFloat(to) || x >= 1<<64 || uint64(x) != n {
			return 0, cannotHold(to, n)
		}
	}
	if to == record.Float32 {
		return uint64(math.Float32bits(float32(x))), nil
	}
	return math.Float64bits(x), nil
}

func cannotHold(dtype record.DType, n any) error {
	return fmt.Errorf("it is %s because of another file, and so cannot hold %d exactly; make the files agree", dtype, n)
}
