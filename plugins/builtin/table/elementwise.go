package table

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

var (
	errNull = errors.New("it is null, or holds a null; put `fill_null` first, or drop such samples with a `filter` on the field")
	errText = errors.New("it is text, and the step needs numbers; `cast` it to a number first")
)

// columnTraits are those of a step that computes a little for each element.
var columnTraits = op.Traits{Deterministic: true, Cost: 0.5}

// elementwise is a step that turns each element into one number. The same functions serve one value and
// a whole column, so both get the same bits.
type elementwise struct {
	// result is the type that numbers makes of elements of a type. Given 0 it returns 0, unless it is always the same.
	result func(record.DType) (record.DType, error)
	// numbers fills out from v. Both have the same shape, and may have the same memory.
	numbers func(c *op.Chunk, out, v record.Value) error
	// text, if set, lets the step take strings and bytes.
	text func([]byte) int64
}

// elementwiseOperator makes an operator of a function that reads the parameters.
func elementwiseOperator(spec op.Spec, read func(op.Params) (elementwise, error)) op.Operator {
	spec.Kind, spec.Traits, spec.Params = op.Map, columnTraits, append(spec.Params, fieldsParam())
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		e, err := read(cfg.Params)
		if err != nil {
			return nil, err
		}
		return bindEach(spec, cfg, e)
	}}
}

// fieldStep is a step that changes each of the chosen fields by itself. Declared is what the schema says of
// the field's values that have no null.
type fieldStep interface {
	outType(declared record.Type) (record.Type, error)
	value(c *op.Chunk, v record.Value, declared record.Type) (record.Value, error)
	// column returns the elements of the new column, in one dimension.
	column(c *op.Chunk, column *record.Column, declared record.Type) (record.Value, error)
}

func bindEach(spec op.Spec, cfg op.Config, s fieldStep) (*op.Step, error) {
	step, chosen, err := bindChoice(spec, cfg)
	if err != nil {
		return nil, err
	}
	step.Writes = chosen.names
	step.Out = cfg.In.Without()
	if step.Out.Fields == nil {
		step.Out.Fields = map[string]record.Type{}
	}
	for _, name := range chosen.names {
		if step.Out.Fields[name], err = s.outType(cfg.In.Fields[name].NotNull()); err != nil {
			return nil, fmt.Errorf("field %q: %w", name, err)
		}
	}
	_, fills := s.(filler)
	step.Kernel = op.Each(cfg.ID, func(c *op.Chunk, it *op.Item) error {
		names, err := chosen.in(c, it)
		if err != nil {
			return err
		}
		for _, name := range names {
			if fills && it.Get(name) == nil {
				it.Set(name, record.Value{})
			}
			v, err := it.Need(name)
			if err != nil {
				return err
			}
			if v.HoldsStruct() {
				return fmt.Errorf("field %q holds objects; name their members, as with the glob `%[1]s.*`", name)
			}
			out, err := s.value(c, *v, cfg.In.Fields[name].NotNull())
			if err != nil {
				return fmt.Errorf("field %q: %w", name, err)
			}
			out.Marks = v.Marks
			*v = out
		}
		return nil
	})
	step.Columns = func(c *op.Chunk, t *op.Table) bool {
		return !slices.ContainsFunc(chosen.names, func(name string) bool {
			return !changeColumn(t, name, func(column *record.Column) (record.Value, error) {
				return s.column(c, column, cfg.In.Fields[name].NotNull())
			})
		})
	}
	return step, nil
}

// changeColumn replaces a column by one that has no nulls. Change returns the new elements: one for each old
// number or text. It may instead return a string or bytes that holds all the rows, and set their Spans.
func changeColumn(t *op.Table, name string, change func(*record.Column) (record.Value, error)) bool {
	column, ok := t.Columns[name]
	if !ok {
		return false
	}
	out, err := change(&column)
	if err != nil {
		return false
	}
	switch from, to := uint32(column.DType.Size()), uint32(out.DType.Size()); {
	case column.Kind != out.Kind:
		column.Spans = nil
	case column.Spans != nil && from != to:
		column.Spans = slices.Clone(column.Spans)
		for i, span := range column.Spans {
			column.Spans[i] = record.Span{Start: span.Start / from * to, Size: span.Size / from * to}
		}
	}
	column.Kind, column.DType, column.Data, column.Nulls = out.Kind, out.DType, out.Data, nil
	t.Columns[name] = column
	return true
}

// elementsOf views all the numbers of a column as one tensor.
func elementsOf(column *record.Column) record.Value {
	shape := record.Dims(len(column.Data) / column.DType.Size())
	return record.Value{Kind: record.Tensor, DType: column.DType, Shape: shape, Data: column.Data}
}

func isText(kind record.Kind) bool { return kind == record.String || kind == record.Bytes }

// isList reports whether a type is that of a list of any length. A null of such a type counts as an empty list.
func isList(t record.Type) bool {
	return t.Kind == record.List || slices.Equal(t.Shape, []int{record.AnyDim})
}

func emptyList(t record.Type) record.Value {
	if t.Kind == record.List {
		return record.NewList(nil)
	}
	return record.Value{Kind: record.Tensor, DType: t.DType, Shape: record.Dims(0)}
}

// newList returns a tensor if the items are single numbers of one type, as a source does, and else a list.
func newList(c *op.Chunk, items []record.Value) record.Value {
	differs := func(item record.Value) bool {
		return item.Kind != record.Tensor || item.Shape.Rank() > 0 || item.DType != items[0].DType
	}
	if len(items) == 0 || slices.ContainsFunc(items, differs) {
		return record.NewList(items)
	}
	out := c.Tensor(items[0].DType, record.NoRole, record.Dims(len(items)))
	for i, item := range items {
		copy(out.Data[i*len(item.Data):], item.Data)
	}
	return out
}

func (e elementwise) outType(t record.Type) (_ record.Type, err error) {
	switch {
	case isText(t.Kind) && e.text == nil:
		return t, errText
	case isText(t.Kind):
		return record.TensorType(record.Int64, record.NoRole), nil
	case t.Kind != record.Tensor:
		return record.Type{}, nil
	}
	t.DType, err = e.result(t.DType)
	return t, err
}

func (e elementwise) value(c *op.Chunk, v record.Value, declared record.Type) (_ record.Value, err error) {
	if v.Kind == record.Null && isList(declared) {
		v = emptyList(declared)
	}
	switch {
	case v.Kind == record.Null:
		return v, errNull
	case v.Kind == record.Tensor:
		return e.tensor(c, v, false)
	case isText(v.Kind) && e.text == nil:
		return v, errText
	case isText(v.Kind):
		out := c.Tensor(record.Int64, record.NoRole, record.Shape{})
		record.Elements[int64](out)[0] = e.text(v.Data)
		return out, nil
	}
	if dtype, _ := e.result(0); len(v.Items) == 0 && dtype != 0 {
		return emptyList(record.Type{DType: dtype}), nil
	}
	items := make([]record.Value, len(v.Items))
	for i, item := range v.Items {
		if items[i], err = e.value(c, item, record.Type{}); err != nil {
			return v, err
		}
	}
	return newList(c, items), nil
}

func (e elementwise) tensor(c *op.Chunk, v record.Value, inPlace bool) (record.Value, error) {
	dtype, err := e.result(v.DType)
	if err != nil {
		return v, err
	}
	out := v
	out.DType = dtype
	if !inPlace || dtype.Size() != v.DType.Size() {
		out = c.Tensor(dtype, v.Role, v.Shape)
	}
	return out, e.numbers(c, out, v)
}

func (e elementwise) column(c *op.Chunk, column *record.Column, declared record.Type) (record.Value, error) {
	switch {
	case column.Nulls != nil && !isList(declared):
		return record.Value{}, errNull
	case column.Kind == record.Tensor:
		return e.tensor(c, elementsOf(column), true)
	case e.text == nil:
		return record.Value{}, errText
	}
	out := c.Tensor(record.Int64, record.NoRole, record.Dims(len(column.Spans)))
	results := record.Elements[int64](out)
	for i, span := range column.Spans {
		results[i] = e.text(column.Data[span.Start:][:span.Size])
	}
	return out, nil
}

func alwaysInt64(record.DType) (record.DType, error) { return record.Int64, nil }
