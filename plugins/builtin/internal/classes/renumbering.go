package classes

import (
	"fmt"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

const nowhere = -1

// Renumbering turns the labels of one list of names into those of another. The zero value changes none.
type Renumbering struct {
	from, to []string
	numbers  []int64 // by old label; nowhere for a gap, and for a name that the new list lacks
	moves    bool
	same     bool // the lists are equal
}

// Onto renumbers one list as another. Classes that share a name, as ImageNet's two cranes do, stay apart.
func Onto(from, to []string) Renumbering {
	r := Renumbering{from: from, to: to, numbers: make([]int64, len(from)), same: slices.Equal(from, to)}
	stays := func(n int) bool { return n < len(from) && n < len(to) && canonical(from[n]) == canonical(to[n]) }
	free := map[string][]int64{}
	for n, name := range to {
		if !stays(n) {
			free[canonical(name)] = append(free[canonical(name)], int64(n))
		}
	}
	for n, name := range from {
		switch name = canonical(name); {
		case name == Gap:
			r.numbers[n] = nowhere
		case stays(n):
			r.numbers[n] = int64(n)
		case len(free[name]) == 0:
			r.numbers[n] = nowhere
		default:
			r.numbers[n], free[name] = free[name][0], free[name][1:]
			r.moves = true
		}
	}
	return r
}

// Moves reports whether any class gets another number.
func (r Renumbering) Moves() bool { return r.moves }

// Missing lists the names that the new list lacks. It is empty for a Renumbering from Join.
func (r Renumbering) Missing() (names []string) {
	for n, name := range r.from {
		if r.numbers[n] == nowhere && name != Gap {
			names = append(names, name)
		}
	}
	return names
}

// Of returns a label's new number. A negative label, which means none, stays. So does one that has no
// name, unless the new list has a class at that number.
func (r Renumbering) Of(label int64) (int64, error) {
	switch {
	case label >= 0 && label < int64(len(r.numbers)) && r.numbers[label] != nowhere:
		return r.numbers[label], nil
	case label >= 0 && label < int64(len(r.to)) && r.to[label] != Gap:
		return 0, fmt.Errorf("the label %d is not among the classes of its own file or source, and would be taken for %q of another; "+
			"correct it, or give it a name there", label, r.to[label])
	}
	return label, nil
}

// Apply renumbers a tensor of labels or a list of them, and passes over nulls. The type stays as it is.
func (r Renumbering) Apply(c *op.Chunk, v *record.Value) error {
	if r.same || r.to == nil {
		return nil
	}
	c.Own(v)
	for i := range v.Items {
		if err := r.Apply(c, &v.Items[i]); err != nil {
			return err
		}
	}
	switch {
	case v.Kind != record.Tensor:
		return nil
	case v.DType == record.Int64:
		return renumber[int64](r, v, math.MaxInt64)
	case v.DType == record.Int32:
		return renumber[int32](r, v, math.MaxInt32)
	case v.DType == record.Int16:
		return renumber[int16](r, v, math.MaxInt16)
	case v.DType == record.Int8:
		return renumber[int8](r, v, math.MaxInt8)
	case v.DType == record.Uint64:
		return renumber[uint64](r, v, math.MaxInt64)
	case v.DType == record.Uint32:
		return renumber[uint32](r, v, math.MaxUint32)
	case v.DType == record.Uint16:
		return renumber[uint16](r, v, math.MaxUint16)
	case v.DType == record.Uint8:
		return renumber[uint8](r, v, math.MaxUint8)
	case r.moves:
		return fmt.Errorf("the label is %s, but only integers can be joined by their classes' names; store it as int64", v.Type())
	}
	return nil
}

func renumber[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](r Renumbering, v *record.Value, largest int64) error {
	labels := record.Elements[T](*v)
	for i, old := range labels {
		label, err := r.Of(int64(old))
		if err != nil {
			return err
		}
		if label > largest {
			return fmt.Errorf("the class %q gets the number %d, which does not fit the label's type %s; store it as int64", r.to[label], label, v.DType)
		}
		labels[i] = T(label)
	}
	return nil
}
