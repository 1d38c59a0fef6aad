package classes

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
)

const paramName = "classes"

// Param describes the parameter by which a user numbers the classes.
func Param(doc string) op.Param {
	return op.Param{Name: paramName, Type: op.Strings, InData: true, Doc: doc}
}

// Given returns the value of Param, or nil if there is none.
func Given(p op.Params) ([]string, error) {
	names := p.Strings(paramName)
	if p.Has(paramName) && len(names) == 0 {
		return nil, op.BadParam(paramName, "is empty; list the classes' names, or leave it out")
	}
	return names, nil
}

// Field is the one that holds a dataset's labels.
func Field(info op.DatasetInfo) string { return cmp.Or(info.LabelField, "label") }

// Labeller gives a dataset's samples the labels of another list of names. The zero value changes nothing.
type Labeller struct {
	field       string
	renumbering Renumbering
	// numbers is set if the dataset has no names of its own, and so may hold names in place of labels.
	numbers map[string]int64
}

// NewLabeller fails if the dataset has a class that names lacks. Numbers that have no names stay as they are.
func NewLabeller(info op.DatasetInfo, names []string) (Labeller, error) {
	l := Labeller{field: Field(info)}
	if len(info.Classes) > 0 {
		l.renumbering = Onto(info.Classes, names)
		if missing := l.renumbering.Missing(); len(missing) > 0 {
			return l, op.BadParam(paramName, "lacks the class %q; add it", missing[0])
		}
		return l, nil
	}
	l.numbers = map[string]int64{}
	for label, name := range slices.Backward(names) {
		l.numbers[canonical(name)] = int64(label)
	}
	return l, nil
}

// Schema is what becomes of the dataset's.
func (l Labeller) Schema(schema record.Schema) record.Schema {
	if t := schema.Fields[l.field]; l.numbers != nil && t.Kind == record.String {
		return schema.With(l.field, record.TensorType(record.Int64, record.NoRole))
	}
	return schema
}

// Apply changes the label of each live item that has one, or fails the item.
func (l Labeller) Apply(c *op.Chunk) {
	for it := range c.Live() {
		l.ApplyTo(c, it)
	}
}

// ApplyTo is Apply for one item of c.
func (l Labeller) ApplyTo(c *op.Chunk, it *op.Item) {
	if l.field == "" || !it.Live() {
		return
	}
	isPath := it.Get(l.field) == nil
	if isPath {
		members.Add(&it.Sample, l.field, record.Member{}, false, c.Alloc)
	}
	v := it.Get(l.field)
	if v == nil {
		return
	}
	if err := l.label(c, v); err != nil {
		it.Fail(op.SourceStep, err)
	} else if isPath {
		(&members.Editor{Sample: &it.Sample}).Store(record.Field{Name: l.field, Value: *v})
		it.Delete(l.field)
	}
}

// Changes reports whether Apply may touch a field.
func (l Labeller) Changes(field string) bool { return l.field != "" && field == l.field }

func (l Labeller) label(c *op.Chunk, v *record.Value) error {
	if v.Kind != record.String || l.numbers == nil {
		return l.renumbering.Apply(c, v)
	}
	label, ok := l.numbers[canonical(string(v.Data))]
	if !ok {
		return fmt.Errorf("the label %q is none of the classes; list them all in `classes`", v.Data)
	}
	*v = c.Tensor(record.Int64, record.NoRole, record.Shape{})
	record.Elements[int64](*v)[0] = label
	return nil
}
