package table

import (
	"cmp"
	"errors"
	"math"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

var (
	errFillText    = errors.New("it is text, but `value` is a number; give a string, such as \"\"")
	errFillNumbers = errors.New("it holds numbers, but `value` is a string; give a number")
)

func fillNull() op.Operator {
	spec := op.Spec{
		Name: "fill_null", Kind: op.Map, Traits: columnTraits,
		Doc: "Replaces nulls and NaN by a value, inside lists too. A null list becomes an empty one. " +
			"A field keeps its type, unless that cannot hold the value.",
		Params: []op.Param{{Name: "value", Type: op.Any, Required: true, Doc: "A number or boolean, or a string for fields of text."}, fieldsParam()},
	}
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		var f filler
		var ok bool
		written := cfg.Params["value"]
		if f.number, ok = literal(written); ok {
			f.own = record.TensorType(f.number.dtype, record.NoRole)
		} else if f.text, ok = written.(string); ok {
			f.own.Kind = record.String
		} else {
			return nil, op.BadParam("value", "takes a number, a boolean or a string, not %v", written)
		}
		if _, isBool := written.(bool); isBool {
			f.own.DType = record.Bool
		}
		return bindEach(spec, cfg, f)
	}}
}

// filler is the value of fill_null.
type filler struct {
	number number
	text   string
	own    record.Type // what a null becomes where nothing shows the field's type
}

func (f filler) outType(t record.Type) (record.Type, error) {
	switch {
	case isText(t.Kind) && !isText(f.own.Kind):
		return t, errFillText
	case t.Kind == record.Tensor && isText(f.own.Kind):
		return t, errFillNumbers
	case t.Kind == record.List:
		return record.Type{}, nil
	case t.DType != 0:
		t.DType = holding(t.DType, f.number)
	}
	return t, nil
}

func (f filler) value(c *op.Chunk, v record.Value, declared record.Type) (record.Value, error) {
	if v.Kind == record.Null && isList(declared) {
		v = emptyList(declared)
	}
	switch v.Kind {
	case record.Null:
		return f.replacement(c, declared)
	case record.List:
		return f.list(c, v, declared)
	}
	if _, err := f.outType(record.Type{Kind: v.Kind}); err != nil || isText(v.Kind) {
		return v, err
	}
	v.Shared = true // A batch may repeat it.
	return f.numbers(c, v, nil)
}

// replacement is what a null of a type becomes.
func (f filler) replacement(c *op.Chunk, t record.Type) (record.Value, error) {
	t, err := f.outType(t)
	if err != nil {
		return record.Value{}, err
	}
	if isText(f.own.Kind) {
		v := record.NewString(f.text)
		v.Kind = cmp.Or(t.Kind, record.String)
		return v, nil
	}
	for i, size := range t.Shape {
		if size == record.AnyDim {
			t.Shape = append(append(t.Shape[:i:i], 0), t.Shape[i+1:]...)
		}
	}
	v := c.Tensor(cmp.Or(t.DType, f.own.DType), t.Role, record.Dims(t.Shape...))
	for at := 0; at < len(v.Data); at += v.DType.Size() {
		f.number.store(v.DType, v.Data[at:])
	}
	return v, nil
}

func (f filler) list(c *op.Chunk, v record.Value, declared record.Type) (_ record.Value, err error) {
	// A null item is like the others.
	like := record.Type{DType: declared.DType}
	for _, item := range v.Items {
		if item.Kind == record.Null {
			continue
		}
		if like = (record.Type{Kind: item.Kind, DType: item.DType}); item.Shape.Rank() > 0 {
			like.Shape = []int{record.AnyDim}
		}
		break
	}
	items := make([]record.Value, len(v.Items))
	for i, item := range v.Items {
		if items[i], err = f.value(c, item, like); err != nil {
			return v, err
		}
	}
	return newList(c, items), nil
}

// numbers fills the elements that are NaN, and those that nulls marks, in place unless v is Shared.
func (f filler) numbers(c *op.Chunk, v record.Value, nulls []bool) (record.Value, error) {
	v, err := convertTensor(c, v, holding(v.DType, f.number))
	// The places of nulls hold zeros already.
	if err != nil || !isFloat(v.DType) && (nulls == nil || f.number == integer(0)) {
		return v, err
	}
	c.Own(&v)
	with := c.Tensor(v.DType, record.NoRole, record.Shape{})
	f.number.store(v.DType, with.Data)
	var infinity uint64
	switch v.DType {
	case record.BFloat16:
		infinity = uint64(record.ToBFloat16(float32(math.Inf(1))))
	case record.Float16:
		infinity = uint64(record.ToFloat16(math.Inf(1)))
	case record.Float32:
		infinity = uint64(math.Float32bits(float32(math.Inf(1))))
	case record.Float64:
		infinity = math.Float64bits(math.Inf(1))
	}
	switch v.DType.Size() {
	case 1:
		fill(v, with, nulls, uint8(infinity))
	case 2:
		fill(v, with, nulls, uint16(infinity))
	case 4:
		fill(v, with, nulls, uint32(infinity))
	default:
		fill(v, with, nulls, infinity)
	}
	return v, nil
}

// fill works on the elements' bits. Without their signs, those of a NaN are above those of infinity.
func fill[Bits uint8 | uint16 | uint32 | uint64](v, with record.Value, nulls []bool, infinity Bits) {
	to, replacement := record.Elements[Bits](v), record.Elements[Bits](with)[0]
	if isFloat(v.DType) {
		for i, x := range to {
			if x<<1 > infinity<<1 {
				x = replacement
			}
			to[i] = x
		}
	}
	for i, null := range nulls {
		x := to[i]
		if null {
			x = replacement
		}
		to[i] = x
	}
}

func (f filler) column(c *op.Chunk, column *record.Column, _ record.Type) (record.Value, error) {
	if _, err := f.outType(record.Type{Kind: column.Kind}); err != nil {
		return record.Value{}, err
	}
	switch {
	case column.Kind == record.Tensor && column.Spans != nil:
		return f.numbers(c, elementsOf(column), nil)
	case column.Kind == record.Tensor && column.Shape.Rank() > 0 && column.Nulls != nil:
		return record.Value{}, errNull
	case column.Kind == record.Tensor:
		return f.numbers(c, elementsOf(column), column.Nulls)
	case column.Nulls == nil || f.text == "":
		return record.Value{Kind: column.Kind, Data: column.Data}, nil
	}
	// The rows of a string may share their bytes, as all the filled ones do.
	data := c.Alloc(len(column.Data) + len(f.text))
	at := copy(data, column.Data)
	copy(data[at:], f.text)
	spans := make([]record.Span, len(column.Spans))
	for i, null := range column.Nulls {
		if spans[i] = column.Spans[i]; null {
			spans[i] = record.Span{Start: uint32(at), Size: uint32(len(f.text))}
		}
	}
	column.Spans = spans
	return record.Value{Kind: column.Kind, Data: data}, nil
}
