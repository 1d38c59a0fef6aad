package sequence

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
)

// noLoss is the label that PyTorch's and Hugging Face's losses ignore.
const noLoss = -100

// tokenFields says which fields pack carries along with the tokens.
type tokenFields struct {
	tokens string
	// listed holds the step's `fields`, and is nil where the data decides.
	listed []string
	// lists are carried in another way.
	lists []string
}

func (f tokenFields) without(lists []string) tokenFields {
	f.lists = lists
	return f
}

func (f tokenFields) mayCarry(name string) bool {
	if name == f.tokens || name == segmentsField || name == positionsField || slices.Contains(f.lists, name) {
		return false
	}
	return f.listed == nil || slices.Contains(f.listed, name)
}

// mustCarry reports whether a list of numbers under this name fails its sample if it does not fit the
// tokens. Training code takes labels and masks as optional, so it would not notice their loss.
func (f tokenFields) mustCarry(name string) bool {
	if !f.mayCarry(name) {
		return false
	}
	if f.listed != nil {
		return true
	}
	name = strings.ToLower(name)
	return name == "labels" || strings.HasSuffix(name, "mask") || strings.HasSuffix(name, "masks") ||
		strings.HasPrefix(name, "loss") || name == "token_type_ids"
}

// declare adds the carried fields to a step whose rows have this length. Where only the data can tell
// whether a field is as long as the tokens, the rows' schema is open.
func (f tokenFields) declare(step *op.Step, in record.Schema, length int) error {
	for _, name := range f.listed {
		if slices.Contains(f.lists, name) {
			continue
		}
		if err := op.Expect(in, name, record.Type{Kind: record.Tensor}); err != nil {
			return &op.ParamError{Name: "fields", Err: err}
		}
	}
	step.Out.Open = in.Open && f.listed == nil
	names := f.listed
	if names == nil {
		names = in.Names()
	}
	for _, name := range names {
		t := in.Fields[name]
		maybeList := t.Kind == record.Null || (t.Kind == record.Tensor && (t.Shape == nil || len(t.Shape) > 0))
		switch {
		case !f.mayCarry(name) || !maybeList:
		case f.listed != nil || (f.mustCarry(name) && t.Shape != nil):
			if t.Shape != nil {
				t.Shape = append([]int{length}, t.Shape[1:]...)
			}
			step.Reads, step.Writes = append(step.Reads, name), append(step.Writes, name)
			step.Out = step.Out.With(name, t)
		default:
			step.Out.Open = true
		}
	}
	step.Out.Open = step.Out.Open || f.mayCarryMembers(in)
	return nil
}

// mayCarryMembers reports whether an object may hold a list of numbers that is as long as the tokens.
func (f tokenFields) mayCarryMembers(in record.Schema) bool {
	if f.listed != nil {
		return false
	}
	for name, t := range in.Fields {
		if t = t.NotNull(); !t.MayNest() || t.Kind == record.List {
			continue
		} else if t.Members == nil {
			return true
		}
		for path, m := range t.Members {
			if m.DType.Valid() && m.Depth > 0 && f.mayCarry(name+"."+path) {
				return true
			}
		}
	}
	return in.Open
}

// withMembers adds, as fields, the members of a sample's objects that lie in no list.
func withMembers(s record.Sample, in record.Schema) record.Sample {
	s.Fields = slices.Clip(s.Fields)
	for _, field := range s.Fields {
		if field.Value.Kind != record.Struct {
			continue
		}
		for _, path := range field.Value.Leaves(field.Name) {
			if member, _ := in.Member(path); !members.InList(&field, path) {
				members.Add(&s, path, member, false, record.NewAligned)
			}
		}
	}
	return s
}

func isNumberList(v *record.Value) bool {
	return v != nil && v.Kind == record.Tensor && v.Shape.Rank() > 0
}

// choose returns the fields to carry, as empty values of their types, from a sample of n tokens.
func (f tokenFields) choose(s *record.Sample, n int) (carried []record.Field, err error) {
	for _, name := range f.listed {
		if v := s.Get(name); f.mayCarry(name) && !isNumberList(v) {
			return nil, fmt.Errorf("field %q is in `fields`, but this sample has no list of numbers there", name)
		}
	}
	for _, field := range s.Fields {
		v := field.Value
		if !isNumberList(&v) || !f.mayCarry(field.Name) || (v.Shape.Dim(0) != n && !f.mustCarry(field.Name)) {
			continue
		}
		if field.Name == "labels" && isInteger(v.DType) && !holds(v.DType, noLoss) {
			return nil, op.Fatal(fmt.Errorf("field %q is %s, which cannot hold the %d that marks padding; cast it to int64 first", field.Name, v.DType, noLoss))
		}
		carried = append(carried, record.Field{Name: field.Name, Value: rows(v, 0, 0)})
	}
	return carried, nil
}

// check returns the carried fields that a sample of n tokens has too. Until the choice is settled, a field
// that was as long as the tokens only by chance may still be left out.
func (f tokenFields) check(carried []record.Field, settled bool, s *record.Sample, n int) ([]record.Field, error) {
	const wayOut = "; to carry other fields than those as long as the tokens, list them in pack's `fields`"
	for _, field := range s.Fields {
		isCarried := slices.ContainsFunc(carried, func(c record.Field) bool { return c.Name == field.Name })
		if !isCarried && isNumberList(&field.Value) && f.mustCarry(field.Name) {
			return nil, fmt.Errorf("this sample has the field %q, but earlier ones lack it; give it to all samples%s", field.Name, wayOut)
		}
	}
	for _, c := range slices.Backward(carried) {
		var err error
		switch v := s.Get(c.Name); {
		case !isNumberList(v):
			err = fmt.Errorf("field %q has a number for each token in earlier samples, but not in this one%s", c.Name, wayOut)
		case v.Shape.Dim(0) != n:
			err = fmt.Errorf("field %q has %d values for %d tokens%s", c.Name, v.Shape.Dim(0), n, wayOut)
		case v.DType != c.Value.DType || withLength(v.Shape, 0) != c.Value.Shape:
			return nil, fmt.Errorf("field %q is %s, but %s in earlier samples; cast it first", c.Name, v.Type(), rowType(c.Value))
		default:
			continue
		}
		if settled || f.mustCarry(c.Name) {
			return nil, err
		}
		carried = slices.DeleteFunc(slices.Clone(carried), func(other record.Field) bool { return other.Name == c.Name })
	}
	return carried, nil
}

func rowType(v record.Value) record.Type {
	t := v.Type()
	t.Shape[0] = record.AnyDim
	return t
}

// fillerOf is the number that pads a carried field.
func fillerOf(field record.Field) int64 {
	name := strings.ToLower(field.Name)
	if (strings.HasSuffix(name, "labels") || strings.HasSuffix(name, "targets")) && isInteger(field.Value.DType) && holds(field.Value.DType, noLoss) {
		return noLoss
	}
	return 0
}

func withLength(shape record.Shape, n int) record.Shape {
	if shape.Rank() == 1 {
		return record.Dims(n)
	}
	dims := shape.Slice()
	dims[0] = n
	return record.Dims(dims...)
}

// rows is n entries of v's first dimension, from the given one on.
func rows(v record.Value, from, n int) record.Value {
	if n == v.Shape.Dim(0) {
		return v
	}
	size := len(v.Data) / v.Shape.Dim(0)
	v.Shape, v.Data = withLength(v.Shape, n), v.Data[from*size:(from+n)*size]
	return v
}
