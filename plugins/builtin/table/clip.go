package table

import (
	"errors"
	"math"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

func clip() op.Operator {
	spec := op.Spec{
		Name: "clip",
		Doc:  "Limits each number to a range. A field keeps its type, unless that cannot hold a bound such as 0.5. NaN stays NaN.",
		// The bounds are of any type because a Float parameter would round large integers.
		Params: []op.Param{
			{Name: "min", Type: op.Any, Doc: "Smaller numbers become this one."},
			{Name: "max", Type: op.Any, Doc: "Greater numbers become this one."},
		},
	}
	return elementwiseOperator(spec, func(p op.Params) (e elementwise, err error) {
		b := bounds{floating(math.Inf(-1)), floating(math.Inf(1))}
		if !p.Has("min") && !p.Has("max") {
			return e, errors.New("give `min`, `max` or both")
		}
		for i, name := range []string{"min", "max"} {
			if !p.Has(name) {
				continue
			}
			var ok bool
			if b[i], ok = literal(p[name]); !ok || math.IsNaN(b[i].float()) {
				return e, op.BadParam(name, "takes a number, not %#v", p[name])
			}
		}
		if b[0].beyond(b[1], true) {
			return e, op.BadParam("min", "is above `max`")
		}
		return elementwise{result: b.resultType, numbers: b.apply}, nil
	})
}

// bounds are the least and the greatest number.
type bounds [2]number

// on moves a bound that no element of an integer type can pass to the end of that type's range.
func (b bounds) on(dtype record.DType) bounds {
	if isFloat(dtype) {
		return b
	}
	spare := 64 - 8*dtype.Size()
	least, greatest := integer(0), unsigned(math.MaxUint64>>spare)
	switch dtype {
	case record.Bool:
		greatest = integer(1)
	case record.Int8, record.Int16, record.Int32, record.Int64:
		least, greatest = integer(math.MinInt64>>spare), integer(math.MaxInt64>>spare)
	}
	if !b[0].beyond(least, true) {
		b[0] = least
	}
	if !b[1].beyond(greatest, false) {
		b[1] = greatest
	}
	return b
}

func (b bounds) resultType(dtype record.DType) (record.DType, error) {
	if dtype == 0 {
		return 0, nil
	}
	b = b.on(dtype)
	return holding(holding(dtype, b[0]), b[1]), nil
}

func (b bounds) apply(c *op.Chunk, out, v record.Value) error {
	if out.DType == record.Float16 || out.DType == record.BFloat16 {
		wide := c.Tensor(record.Float32, v.Role, v.Shape)
		if err := b.apply(c, wide, v); err != nil {
			return err
		}
		narrow, err := convertTensor(c, wide, out.DType)
		copy(out.Data, narrow.Data)
		return err
	}
	b = b.on(out.DType)
	v, err := convertTensor(c, v, out.DType)
	if err != nil {
		return err
	}
	ends := c.Tensor(out.DType, record.NoRole, record.Dims(2))
	b[0].store(out.DType, ends.Data)
	b[1].store(out.DType, ends.Data[out.DType.Size():])
	clippers[out.DType](out, v, ends)
	return nil
}

var clippers = [...]func(out, v, ends record.Value){
	record.Bool: clipIntegers[uint8], record.Uint8: clipIntegers[uint8], record.Int8: clipIntegers[int8],
	record.Uint16: clipIntegers[uint16], record.Int16: clipIntegers[int16],
	record.Uint32: clipIntegers[uint32], record.Int32: clipIntegers[int32],
	record.Uint64: clipIntegers[uint64], record.Int64: clipIntegers[int64],
	record.Float32: clipFloats[float32, uint32], record.Float64: clipFloats[float64, uint64],
}

func clipIntegers[T numeric](out, v, ends record.Value) {
	from, limits := record.Elements[T](v), record.Elements[T](ends)
	to, low, high := record.Elements[T](out)[:len(from)], limits[0], limits[1]
	for i, x := range from {
		to[i] = min(max(x, low), high)
	}
}

// clipFloats chooses among bits. That takes no branch, and keeps a NaN as it is, which min and max do
// on some CPUs only.
func clipFloats[T float32 | float64, Bits uint32 | uint64](out, v, ends record.Value) {
	from, limits := record.Elements[T](v), record.Elements[T](ends)
	to, own, limitBits := record.Elements[Bits](out)[:len(from)], record.Elements[Bits](v)[:len(from)], record.Elements[Bits](ends)
	low, high, lowBits, highBits := limits[0], limits[1], limitBits[0], limitBits[1]
	for i, x := range from {
		bits := own[i]
		if x < low {
			bits = lowBits
		}
		if x > high {
			bits = highBits
		}
		to[i] = bits
	}
}
