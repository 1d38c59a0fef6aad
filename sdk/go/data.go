package cedar

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Data is what an operator can work on: one field, or the whole Sample. Its memory is the engine's,
// and good only until the operator returns.
type Data interface {
	Image | Boxes | Masks | Keypoints | Annotated | string | []byte | Value | Sample |
		Tensor[uint8] | Tensor[int16] | Tensor[int32] | Tensor[int64] | Tensor[float32] | Tensor[float64]
}

// Image is a uint8 image, as height x width x channel.
type Image struct {
	Height, Width, Channels int
	Pix                     []uint8
}

// NewImage returns a black image.
func NewImage(height, width, channels int) Image {
	return Image{height, width, channels, make([]uint8, height*width*channels)}
}

// Row returns the pixels of row y, not a copy.
func (m *Image) Row(y int) []uint8 {
	size := m.Width * m.Channels
	return m.Pix[y*size : (y+1)*size : (y+1)*size]
}

// Pixel returns the channels of one pixel, not a copy.
func (m *Image) Pixel(x, y int) []uint8 { return m.Row(y)[x*m.Channels : (x+1)*m.Channels] }

// FillRect sets every channel of a rectangle, as far as it lies inside the image.
func (m *Image) FillRect(x, y, width, height int, value uint8) {
	left, right := max(x, 0), min(x+width, m.Width)
	for row := max(y, 0); row < min(y+height, m.Height) && left < right; row++ {
		span := m.Row(row)[left*m.Channels : right*m.Channels]
		for i := range span {
			span[i] = value
		}
	}
}

func (m *Image) port() op.Port {
	return op.Port{Field: "image", Type: record.TensorType(record.Uint8, record.NoRole, record.AnyDim, record.AnyDim, record.AnyDim)}
}

func (m *Image) load(v Value) { *m = Image{v.Shape.Dim(0), v.Shape.Dim(1), v.Shape.Dim(2), v.Data} }
func (m *Image) value() Value { return record.NewTensor(m.Pix, m.Height, m.Width, m.Channels) }

// Tensor is a dense, row-major array of any rank.
type Tensor[E record.Element] struct {
	Shape []int
	Data  []E
}

func (t *Tensor[E]) port() op.Port {
	return op.Port{Field: "data", Type: record.Type{Kind: record.Tensor, DType: record.DTypeOf[E]()}}
}

func (t *Tensor[E]) load(v Value) { *t = Tensor[E]{v.Shape.Slice(), record.Elements[E](v)} }
func (t *Tensor[E]) value() Value { return record.NewTensor(t.Data, t.Shape...) }

// tensorView is a field of numbers, such as an *Image or a *Tensor.
type tensorView interface {
	port() op.Port
	load(Value)
	value() Value
}

func declarePorts[T Data](spec *op.Spec, o Options) {
	port := op.Port{Field: "data"}
	switch data := any(new(T)).(type) {
	case *Sample:
		spec.Keypoints, spec.Structs = true, true
		declareFields(spec, o)
		return
	case *Annotated:
		data.declare(spec, o)
		return
	case tensorView:
		port = data.port()
	case *string:
		port = op.Port{Field: "text", Type: record.Type{Kind: record.String}}
	case *[]byte:
		port.Kind = record.Bytes
	case *Value:
		spec.Structs = true
	}
	if len(o.Reads)+len(o.Optional)+len(o.Writes) > 0 {
		panic(spec.Name + " has Reads, Optional or Writes, so it must take a *cedar.Sample")
	}
	port.Field = cmp.Or(o.Field, port.Field)
	spec.Reads = []op.Port{port}
	if spec.Kind != op.Filter {
		port.SameType = o.SameShape || o.Pointwise
		spec.Writes = []op.Port{port}
	}
}

func load[T Data](into *T, s *Sample) error {
	switch data := any(into).(type) {
	case *Sample:
		*data = *s
		data.Fields = slices.Clone(s.Fields)
	case *Annotated:
		return data.load(s)
	case tensorView:
		return loadView(data, s.Fields[0].Value)
	case *string:
		*data = string(s.Fields[0].Value.Data)
	case *[]byte:
		*data = s.Fields[0].Value.Data
	case *Value:
		*data = s.Fields[0].Value
	}
	return nil
}

func loadView(view tensorView, v Value) error {
	if _, isImage := view.(*Image); isImage && v.Role == record.Planar {
		return errors.New("the image has its channels first; put this step before channels_first")
	}
	err := checkTarget(view.port(), v)
	if err == nil {
		view.load(v)
	}
	return err
}

// store returns the sample that holds a result. A field keeps the role that it had in the input.
func store[T Data](result *T, input *Sample) Sample {
	var v Value
	switch data := any(result).(type) {
	case *Sample:
		for i := range data.Fields {
			if before := input.Get(data.Fields[i].Name); before != nil {
				inheritRole(&data.Fields[i].Value, before)
			}
		}
		return *data
	case *Annotated:
		return data.store(input)
	case tensorView:
		v = data.value()
	case *string:
		v = record.NewString(*data)
	case *[]byte:
		v = record.NewBytes(*data)
	case *Value:
		v = *data
	}
	inheritRole(&v, &input.Fields[0].Value)
	return Sample{Fields: []record.Field{{Name: input.Fields[0].Name, Value: v}}}
}

func inheritRole(v, before *Value) {
	// A target of another rank is still one, and the next step to move it says what is wrong with its shape.
	target := slices.Contains([]record.Role{record.Mask, record.Boxes, record.BoxValues, record.Keypoints}, before.Role)
	if v.Role == record.NoRole && v.Kind == before.Kind && (v.Shape.Rank() == before.Shape.Rank() || target && v.Shape.Rank() > 0) {
		v.Role = before.Role
	}
}

// checkSize fails one sample for a mistake that would otherwise spoil the whole reply.
func checkSize(name string, v Value) error {
	if v.Kind == record.Tensor && v.Shape.Len()*v.DType.Size() != len(v.Data) {
		return fmt.Errorf("field %q is %s, but its data has %d bytes", name, v.Type(), len(v.Data))
	}
	for _, item := range v.Items {
		if err := checkSize(name, item); err != nil {
			return err
		}
	}
	return nil
}
