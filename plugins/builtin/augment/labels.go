package augment

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// labelField is a batch's labels: a class number per sample, or a value per sample and class.
type labelField struct {
	name    string
	classes int // 0 if not given
}

// declare adds the labels to what the step reads and writes.
func (l labelField) declare(step *op.Step, in record.Schema) error {
	if err := op.Expect(in, l.name, record.Type{Kind: record.Tensor}); err != nil {
		return err
	}
	t, _ := in.Lookup(l.name)
	soft := record.TensorType(record.Float32, record.NoRole, record.AnyDim, record.AnyDim)
	if t.Shape != nil {
		var err error
		if soft.Shape[1], err = l.width(t); err != nil {
			return err
		}
		soft.Shape[0] = t.Shape[0]
	}
	step.Reads, step.Writes = append(step.Reads, l.name), append(step.Writes, l.name)
	step.Out = step.Out.With(l.name, soft)
	return nil
}

// width is the number of classes, given labels of a known rank.
func (l labelField) width(t record.Type) (int, error) {
	switch {
	case t.Kind != record.Tensor || len(t.Shape) < 1 || len(t.Shape) > 2 || t.DType == record.Float16 || t.DType == record.BFloat16:
		return 0, fmt.Errorf("field %q is %s, but labels are a class number per sample, or a value per sample and class", l.name, t)
	case len(t.Shape) == 1 && l.classes == 0:
		return 0, op.BadParam("num_classes", "is required, because field %q holds class numbers", l.name)
	case l.classes == 0:
		return t.Shape[1], nil
	case len(t.Shape) == 2 && t.Shape[1] != l.classes && t.Shape[1] != record.AnyDim:
		return 0, op.BadParam("num_classes", "is %d, but field %q is %s", l.classes, l.name, t)
	}
	return l.classes, nil
}

// soften returns a new tensor with a row of float32 for each of the batch's samples.
func (l labelField) soften(c *op.Chunk, it *op.Item, size int) (record.Value, error) {
	v, err := it.Need(l.name)
	if err != nil {
		return record.Value{}, err
	}
	classes, err := l.width(v.Type())
	if err != nil {
		return record.Value{}, err
	}
	if v.Shape.Dim(0) != size {
		return record.Value{}, fmt.Errorf("field %q has %d labels for %d images", l.name, v.Shape.Dim(0), size)
	}
	soft := c.Output(it, l.name, record.Float32, record.NoRole, record.Dims(size, classes))
	rows, at := floats(soft.Data), numbers(*v)
	if v.Shape.Rank() == 2 {
		for i := range rows {
			rows[i] = float32(at(i))
		}
		return soft, nil
	}
	clear(rows)
	for i := range size {
		class := at(i)
		if !(class >= 0 && class < float64(classes)) || class != float64(int(class)) {
			return soft, fmt.Errorf("field %q holds the label %v, but with num_classes %d a label is a whole number from 0 to %d", l.name, class, classes, classes-1)
		}
		rows[i*classes+int(class)] = 1
	}
	return soft, nil
}

// smooth spreads a share of each row of soft labels over all classes.
func smooth(soft record.Value, share float64) {
	if share == 0 {
		return
	}
	rows, floor := floats(soft.Data), share/float64(soft.Shape.Dim(1))
	for i, x := range rows {
		rows[i] = float32(float64(float64(x)*(1-share)) + floor)
	}
}

// numbers reads a tensor of any element type but those of half precision.
func numbers(v record.Value) func(i int) float64 { return readers[v.DType](v) }

var readers = map[record.DType]func(record.Value) func(int) float64{
	record.Bool: reader[uint8], record.Uint8: reader[uint8], record.Int8: reader[int8],
	record.Uint16: reader[uint16], record.Int16: reader[int16], record.Uint32: reader[uint32], record.Int32: reader[int32],
	record.Uint64: reader[uint64], record.Int64: reader[int64], record.Float32: reader[float32], record.Float64: reader[float64],
}

func reader[T uint8 | int8 | uint16 | int16 | uint32 | int32 | uint64 | int64 | float32 | float64](v record.Value) func(int) float64 {
	elements := record.Elements[T](v)
	return func(i int) float64 { return float64(elements[i]) }
}
