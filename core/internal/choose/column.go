// Package choose turns one field of all samples into a stratified split, or into weights to draw by.
package choose

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/element"
)

var errNull = errors.New("it is null; put a `filter` on that field before this step, which drops such samples")

// Classes numbers the values of a field as they first appear.
type Classes struct {
	// of has each sample's class, or -1.
	of      []int32
	names   []string
	numbers map[int64]int32
	texts   map[string]int32
}

// NewClasses is for that many samples, none of which has a class yet.
func NewClasses(samples int64) *Classes {
	c := &Classes{of: make([]int32, samples), numbers: map[int64]int32{}, texts: map[string]int32{}}
	for i := range c.of {
		c.of[i] = -1
	}
	return c
}

// Set notes a sample's value. Indexes must rise.
func (c *Classes) Set(index int64, v record.Value) error {
	if v.Kind == record.String || v.Kind == record.Bytes {
		class, known := c.texts[string(v.Data)]
		if !known {
			class = c.add(fmt.Sprintf("%.60q", v.Data))
			c.texts[string(v.Data)] = class
		}
		c.of[index] = class
		return nil
	}
	label, err := wholeNumber(v)
	if err != nil {
		return err
	}
	class, known := c.numbers[label]
	if !known {
		class = c.add(strconv.FormatInt(label, 10))
		c.numbers[label] = class
	}
	c.of[index] = class
	return nil
}

func (c *Classes) add(name string) int32 {
	c.names = append(c.names, name)
	return int32(len(c.names) - 1)
}

func wholeNumber(v record.Value) (int64, error) {
	x, ok := number(v)
	switch {
	case v.Kind == record.Null:
		return 0, errNull
	case !ok:
		return 0, fmt.Errorf("it is %s, but a class is one integer or one string", v.Type())
	case v.DType == record.Int64 || v.DType == record.Uint64: // A float would round large ones.
		return record.Elements[int64](v)[0], nil
	case x != math.Trunc(x) || math.Abs(x) >= 1<<63:
		return 0, fmt.Errorf("it is %v, but a class is an integer or a string", x)
	}
	return int64(x), nil
}

// Weights has each sample's weight.
type Weights []float64

// Set notes a sample's value.
func (w Weights) Set(index int64, v record.Value) error {
	x, ok := number(v)
	switch {
	case v.Kind == record.Null:
		return errNull
	case !ok:
		return fmt.Errorf("it is %s, but a weight is one number", v.Type())
	case x < 0 || math.IsNaN(x) || math.IsInf(x, 0):
		return fmt.Errorf("it is %v, but a weight must be finite and not negative", x)
	}
	w[index] = x
	return nil
}

// number returns a tensor's only element. It reports false for any other value.
func number(v record.Value) (float64, bool) {
	if v.Kind != record.Tensor || v.Shape.Len() != 1 {
		return 0, false
	}
	return element.Float(v, 0), true
}
