package table

import (
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
)

func stack() op.Operator {
	var dtypes []string
	for dtype := record.Bool; dtype.Valid(); dtype++ {
		dtypes = append(dtypes, dtype.String())
	}
	spec := op.Spec{
		Name: "stack", Kind: op.Map, Traits: columnTraits,
		Doc: "Replaces several fields of one number each by one vector.",
		Params: []op.Param{
			{Name: "fields", Type: op.Strings, Required: true, Doc: "Names or globs, in the vector's order. A glob's fields come in natural order: `I2` before `I10`."},
			{Name: "to", Type: op.String, Required: true, Doc: "The vector's name."},
			{Name: "dtype", Type: op.String, Choices: dtypes, Doc: "The vector's type. By default it is the fields' own, or one that holds them all."},
		},
	}
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		step, chosen, err := bindChoice(spec, cfg)
		if err != nil {
			return nil, err
		}
		s := stacking{choice: chosen, to: cfg.Params.String("to"), batched: cfg.Batched}
		if _, taken := cfg.In.Fields[s.to]; s.to == "" || s.to == record.KeyField || taken && !slices.Contains(s.names, s.to) {
			return nil, op.BadParam("to", "cannot be %q, which is empty or names another field", s.to)
		}
		if name := cfg.Params.String("dtype"); name != "" {
			if err := s.dtype.UnmarshalText([]byte(name)); err != nil {
				return nil, err
			}
		}
		t, err := s.outType(cfg.In)
		if err != nil {
			return nil, err
		}
		step.Writes, step.Out = []string{s.to}, cfg.In.Without(s.names...).With(s.to, t)
		step.Kernel, step.Columns = op.Each(cfg.ID, s.sample), s.columns
		return step, nil
	}}
}

type stacking struct {
	choice
	to      string
	dtype   record.DType // or 0 to follow the fields
	batched bool
}

func (s stacking) outType(in record.Schema) (record.Type, error) {
	var dtypes []record.DType
	for _, name := range s.names {
		t := in.Fields[name].NotNull()
		if size, known := t.Size(); isText(t.Kind) || t.Kind == record.List || known && size != t.DType.Size() {
			return t, notOneNumber(name, t)
		}
		dtypes = append(dtypes, t.DType)
	}
	t := record.TensorType(s.dtype, record.NoRole, len(s.names))
	if s.open {
		t.Shape[0] = record.AnyDim
	} else if !slices.Contains(dtypes, 0) {
		t.DType = s.resultType(dtypes)
	}
	if s.batched {
		t.Shape = []int{record.AnyDim, t.Shape[0]}
	}
	return t, nil
}

func notOneNumber(name string, t record.Type) error {
	return fmt.Errorf("field %q is %s, but stack needs one number; `cast` or `hash_bucket` text, and batch a list as `jagged`", name, t)
}

// resultType is as NumPy's, except that integers of several types always give int64.
func (s stacking) resultType(dtypes []record.DType) record.DType {
	switch {
	case s.dtype != 0:
		return s.dtype
	case !slices.ContainsFunc(dtypes, func(d record.DType) bool { return d != dtypes[0] }):
		return dtypes[0]
	case !slices.ContainsFunc(dtypes, isFloat):
		return record.Int64
	case slices.ContainsFunc(dtypes, func(d record.DType) bool { return d.Size() > 2 && d != record.Float32 }):
		return record.Float64
	}
	return record.Float32
}

func (s stacking) sample(c *op.Chunk, it *op.Item) error {
	names, err := s.in(c, it)
	if err != nil {
		return err
	}
	parts := make([]record.Value, len(names))
	for i, name := range names {
		v, err := it.Need(name)
		if err != nil {
			return err
		}
		parts[i] = *v
		fits := v.Shape.Len() == 1
		if s.batched {
			fits = v.Shape.Rank() == 1 && v.Shape == parts[0].Shape
		}
		if v.Kind == record.Null {
			return fmt.Errorf("field %q: %w", name, errNull)
		} else if v.Kind != record.Tensor || !fits {
			return notOneNumber(name, v.Type())
		}
	}
	out, err := s.join(c, names, parts, c.Tensor)
	if err != nil {
		return err
	}
	if !s.batched {
		out.Shape = record.Dims(len(parts))
	}
	it.Fields = slices.DeleteFunc(it.Fields, func(f record.Field) bool { return slices.Contains(names, f.Name) })
	editor := members.Editor{Sample: &it.Sample}
	for i := 0; s.open && i < len(names); i++ { // The plan removes only the paths that it knows.
		editor.Remove(names[i])
	}
	it.Set(s.to, out)
	return nil
}

func (s stacking) columns(c *op.Chunk, t *op.Table) bool {
	parts := make([]record.Value, len(s.names))
	for i, name := range s.names {
		column := t.Columns[name]
		if column.Kind != record.Tensor || column.Spans != nil || column.Nulls != nil || column.Shape.Len() != 1 {
			return false
		}
		parts[i] = elementsOf(&column)
		delete(t.Columns, name)
	}
	out, err := s.join(c, s.names, parts, func(dtype record.DType, role record.Role, shape record.Shape) record.Value {
		return c.Output(nil, s.to, dtype, role, shape)
	})
	t.Columns[s.to] = record.Column{Kind: record.Tensor, DType: out.DType, Shape: record.Dims(len(parts)), Data: out.Data}
	return err == nil
}

type newTensor func(record.DType, record.Role, record.Shape) record.Value

// join makes a matrix that has the parts, which are equally long, as its columns.
func (s stacking) join(c *op.Chunk, names []string, parts []record.Value, tensor newTensor) (out record.Value, err error) {
	dtypes := make([]record.DType, len(parts))
	for i := range parts {
		dtypes[i] = parts[i].DType
	}
	dtype := s.resultType(dtypes)
	for i := range parts {
		if parts[i], err = convertTensor(c, parts[i], dtype); err != nil {
			return out, fmt.Errorf("field %q cannot become %s: %w", names[i], dtype, err)
		}
	}
	out = tensor(dtype, record.NoRole, record.Dims(parts[0].Shape.Len(), len(parts)))
	switch dtype.Size() {
	case 1:
		interleave[uint8](out, parts)
	case 2:
		interleave[uint16](out, parts)
	case 4:
		interleave[uint32](out, parts)
	default:
		interleave[uint64](out, parts)
	}
	return out, nil
}

// interleave writes a few rows at a time, so that they stay in the nearest cache until they are full.
func interleave[Bits uint8 | uint16 | uint32 | uint64](out record.Value, parts []record.Value) {
	const tile = 64
	to, rows, width := record.Elements[Bits](out), out.Shape.Dim(0), len(parts)
	columns := make([][]Bits, 0, 32) // Most are few enough to stay on the stack.
	for i := range parts {
		columns = append(columns, record.Elements[Bits](parts[i]))
	}
	for first := 0; first < rows; first += tile {
		end, column := min(first+tile, rows), 0
		for ; column+4 <= width; column += 4 {
			four := columns[column:][:4]
			interleaveFour(to[first*width+column:], width, four[0][first:end], four[1][first:], four[2][first:], four[3][first:])
		}
		for ; column < width; column++ {
			at := first*width + column
			for _, x := range columns[column][first:end] {
				to[at] = x
				at += width
			}
		}
	}
}

// interleaveFour is a function of its own so that its loop has the registers to itself.
//
//go:noinline
func interleaveFour[T any](to []T, width int, a, b, c, d []T) {
	b, c, d = b[:len(a)], c[:len(a)], d[:len(a)]
	for i := range a {
		row := (*[4]T)(to[i*width:])
		row[0], row[1], row[2], row[3] = a[i], b[i], c[i], d[i]
	}
}
