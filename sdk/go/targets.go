package cedar

import (
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Box is a rectangle, in pixels from the image's top left corner.
type Box struct{ X1, Y1, X2, Y2 float32 }

// Boxes are an image's boxes.
type Boxes []Box

func (*Boxes) port() op.Port {
	return op.Port{Field: "boxes", Type: record.TensorType(record.Float32, record.Boxes, record.AnyDim, 4)}
}

func (b *Boxes) load(v Value) {
	*b = make(Boxes, 0, v.Shape.Dim(0))
	for sides := range slices.Chunk(record.Elements[float32](v), 4) {
		*b = append(*b, Box{sides[0], sides[1], sides[2], sides[3]})
	}
}

func (b *Boxes) value() Value {
	var sides []float32
	for _, box := range *b {
		sides = append(sides, box.X1, box.Y1, box.X2, box.Y2)
	}
	return record.NewTensor(sides, len(*b), 4)
}

// Masks are one uint8 mask, or one for each object.
type Masks struct {
	Count, Height, Width int
	Pix                  []uint8
	single               bool // it is stored as height x width
}

// Plane returns the values of mask n, row by row, not a copy.
func (m *Masks) Plane(n int) []uint8 { return m.Pix[n*m.Height*m.Width:][:m.Height*m.Width] }

func (*Masks) port() op.Port {
	return op.Port{Field: "masks", Type: record.Type{Kind: record.Tensor, DType: record.Uint8, Role: record.Mask}}
}

func (m *Masks) load(v Value) {
	if dims := v.Shape.Slice(); len(dims) == 2 {
		*m = Masks{1, dims[0], dims[1], v.Data, true}
	} else {
		*m = Masks{dims[0], dims[1], dims[2], v.Data, false}
	}
}

func (m *Masks) value() Value {
	if m.single && m.Count == 1 {
		return record.NewTensor(m.Pix, m.Height, m.Width)
	}
	return record.NewTensor(m.Pix, m.Count, m.Height, m.Width)
}

// Keypoint is a point, in pixels. Its Visibility is 0 if it is not to be seen. Where the data has none it is 1, and is not stored.
type Keypoint struct{ X, Y, Visibility float32 }

// Keypoints are the points of each object.
type Keypoints struct {
	Objects [][]Keypoint
	shape   []int // as it was stored
}

func (*Keypoints) port() op.Port {
	return op.Port{Field: "keypoints", Type: record.Type{Kind: record.Tensor, DType: record.Float32, Role: record.Keypoints}}
}

func (k *Keypoints) load(v Value) {
	k.shape = v.Shape.Slice()
	rank := len(k.shape)
	k.Objects = make([][]Keypoint, record.Dims(k.shape[:rank-2]...).Len())
	perObject, width := k.shape[rank-2], k.shape[rank-1]
	for i, p := range slices.Collect(slices.Chunk(record.Elements[float32](v), width)) {
		point := Keypoint{p[0], p[1], 1}
		if width == 3 {
			point.Visibility = p[2]
		}
		k.Objects[i/perObject] = append(k.Objects[i/perObject], point)
	}
}

func (k *Keypoints) value() Value {
	perObject, width := 0, 3
	if rank := len(k.shape); rank > 0 {
		perObject, width = k.shape[rank-2], k.shape[rank-1]
	}
	var numbers []float32
	for _, points := range k.Objects {
		perObject = len(points)
		for _, p := range points {
			numbers = append(numbers, []float32{p.X, p.Y, p.Visibility}[:width]...)
		}
	}
	if len(k.shape) == 2 && len(k.Objects) == 1 {
		return record.NewTensor(numbers, perObject, width)
	}
	return record.NewTensor(numbers, len(k.Objects), perObject, width)
}

// checkTarget refuses a value that lacks its port's role, since boxes may then be x, y, width, height.
func checkTarget(port op.Port, v Value) error {
	switch rank := v.Shape.Rank(); {
	case port.Role == record.NoRole:
	case v.Role != port.Role:
		return fmt.Errorf("the field lacks the role %s; `cast` it first", port.Role)
	case rank != 2 && rank != 3, port.Role == record.Keypoints && v.Shape.Dim(rank-1) != 2 && v.Shape.Dim(rank-1) != 3:
		return fmt.Errorf("the type %s is not that of the role %s", v.Type(), port.Role)
	}
	return nil
}

// Annotated is an image with its targets, in the fields image, boxes, masks and keypoints. A target that the
// sample lacks is empty, and is not written. If Options.Writes is set, only those fields are.
type Annotated struct {
	Image     Image
	Boxes     Boxes
	Masks     Masks
	Keypoints Keypoints
}

func (a *Annotated) views() []tensorView {
	return []tensorView{&a.Image, &a.Boxes, &a.Masks, &a.Keypoints}
}

func (a *Annotated) declare(spec *op.Spec, o Options) {
	for i, view := range a.views() {
		port := view.port()
		port.Optional = i > 0
		spec.Reads = append(spec.Reads, port)
		if spec.Kind != op.Filter && (o.Writes == nil || slices.Contains(o.Writes, port.Field)) {
			port.SameType = o.SameShape || o.Pointwise
			spec.Writes = append(spec.Writes, port)
		}
	}
}

func (a *Annotated) load(s *Sample) error {
	for _, view := range a.views() {
		if v := s.Get(view.port().Field); v != nil {
			if err := loadView(view, *v); err != nil {
				return fmt.Errorf("%s: %w", view.port().Field, err)
			}
		}
	}
	return nil
}

func (a *Annotated) store(input *Sample) (s Sample) {
	for _, view := range a.views() {
		if name := view.port().Field; input.Get(name) != nil {
			s.Set(name, view.value())
			inheritRole(s.Get(name), input.Get(name))
		}
	}
	return s
}
