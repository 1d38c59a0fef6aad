package table

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// number holds any element exactly, which neither an int64 nor a float64 can.
type number struct {
	dtype record.DType // Int64, Uint64 (only past an Int64's range), or the float type that it was read from
	bits  uint64
}

func integer(n int64) number { return number{record.Int64, uint64(n)} }

func unsigned(n uint64) number {
	if n <= math.MaxInt64 {
		return integer(int64(n))
	}
	return number{record.Uint64, n}
}

func floating(x float64) number { return number{record.Float64, math.Float64bits(x)} }

func (n number) isFloat() bool { return n.dtype != record.Int64 && n.dtype != record.Uint64 }

func (n number) float() float64 {
	switch n.dtype {
	case record.Int64:
		return float64(int64(n.bits))
	case record.Uint64:
		return float64(n.bits)
	}
	return math.Float64frombits(n.bits)
}

// like rounds a written bound to n's precision, so that a float32 of 0.1 is not above 0.1.
func (n number) like(x float64) float64 {
	switch n.dtype {
	case record.Float16:
		return record.FromFloat16(record.ToFloat16(x))
	case record.BFloat16:
		return float64(record.FromBFloat16(record.ToBFloat16(float32(x))))
	case record.Float32:
		return float64(float32(x))
	}
	return x
}

func (n number) equals(written number) bool {
	if n.isFloat() || written.isFloat() {
		return n.float() == n.like(written.float())
	}
	return n == written
}

// beyond reports whether n is above a written bound, or else below it. NaN is neither.
func (n number) beyond(written number, above bool) bool {
	low, high := n, written
	if n.isFloat() {
		high = floating(n.like(written.float()))
	}
	if above {
		low, high = high, low
	}
	switch {
	case low.isFloat() || high.isFloat():
		return low.float() < high.float()
	case low.dtype != high.dtype:
		return high.dtype == record.Uint64
	}
	return int64(low.bits) < int64(high.bits) // Two Uint64s both have the top bit, so this orders them too.
}

func (n number) String() string {
	switch n.dtype {
	case record.Int64:
		return strconv.FormatInt(int64(n.bits), 10)
	case record.Uint64:
		return strconv.FormatUint(n.bits, 10)
	}
	return strconv.FormatFloat(n.float(), 'g', -1, max(8*n.dtype.Size(), 32))
}

func literal(value any) (number, bool) {
	switch x := value.(type) {
	case bool:
		if x {
			return integer(1), true
		}
		return integer(0), true
	case int64:
		return integer(x), true
	case uint64:
		return unsigned(x), true
	case float64:
		return floating(x), true
	}
	return number{}, false
}

func parseNumber(text string) (number, bool) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return integer(n), true
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return unsigned(n), true
	}
	if x, err := strconv.ParseFloat(text, 64); err == nil {
		return floating(x), true
	}
	if b, err := strconv.ParseBool(text); err == nil {
		return literal(b)
	}
	return number{}, false
}

func scalar(v *record.Value) (number, bool) {
	if v.Kind != record.Tensor || v.Shape.Len() != 1 {
		return number{}, false
	}
	return load(v.DType, v.Data), true
}

// load reads the element at the start of data.
func load(dtype record.DType, data []byte) number {
	var word [8]byte
	copy(word[:dtype.Size()], data)
	bits, spare := binary.LittleEndian.Uint64(word[:]), 64-8*dtype.Size()
	switch dtype {
	case record.Float16:
		return number{record.Float16, math.Float64bits(record.FromFloat16(uint16(bits)))}
	case record.BFloat16:
		return number{record.BFloat16, math.Float64bits(float64(record.FromBFloat16(uint16(bits))))}
	case record.Float32:
		return number{record.Float32, math.Float64bits(float64(math.Float32frombits(uint32(bits))))}
	case record.Float64:
		return number{record.Float64, bits}
	case record.Int8, record.Int16, record.Int32, record.Int64:
		return integer(int64(bits<<spare) >> spare)
	}
	return unsigned(bits)
}

// store writes n as the element at the start of data. It drops a fraction, and reports false if the
// rest does not fit an integer type.
func (n number) store(dtype record.DType, data []byte) bool {
	var bits uint64
	switch dtype {
	case record.Bool:
		if n.float() != 0 {
			bits = 1
		}
	case record.Float16:
		bits = uint64(record.ToFloat16(n.float()))
	case record.BFloat16:
		bits = uint64(record.ToBFloat16(float32(n.float())))
	case record.Float32:
		bits = uint64(math.Float32bits(float32(n.float())))
	case record.Float64:
		bits = math.Float64bits(n.float())
	default:
		whole, ok := n.whole()
		var word [8]byte
		binary.LittleEndian.PutUint64(word[:], whole.bits)
		copy(data[:dtype.Size()], word[:])
		return ok && load(dtype, data) == whole
	}
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], bits)
	copy(data[:dtype.Size()], word[:])
	return true
}

func (n number) whole() (number, bool) {
	switch x := n.float(); {
	case !n.isFloat():
		return n, true
	case x >= 0 && x < 1<<64:
		return unsigned(uint64(x)), true
	case x < 0 && x >= -(1<<63):
		return integer(int64(x)), true
	}
	return n, false
}
