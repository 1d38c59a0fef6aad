package fields

import (
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// roleParams let cast say what a table's plain numbers mean, which no file format does.
func roleParams() []op.Param {
	return []op.Param{
		{
			Name: "role", Type: op.String, Choices: []string{record.Boxes.String(), record.BoxValues.String(), record.Mask.String()},
			Doc: "Makes the field follow the image through geometric steps. box_values have a row for each box, as labels do.",
		},
		{
			Name: "box_format", Type: op.String, Choices: []string{"xyxy", "xywh", "cxcywh"},
			Doc: "How boxes are stored, in pixels. They become xyxy, which is the default. COCO's are xywh.",
		},
	}
}

// marker gives a converted value its role.
type marker func(*op.Chunk, *record.Value) error

// readRole puts the chosen role into to. With none chosen, the marker is nil.
func readRole(p op.Params, to *record.Type) (marker, error) {
	format := p.String("box_format")
	if format != "" && p.String("role") != record.Boxes.String() {
		return nil, op.BadParam("box_format", "needs `role: boxes`")
	}
	if !p.Has("role") {
		return nil, nil
	}
	if err := to.Role.UnmarshalText([]byte(p.String("role"))); err != nil {
		return nil, err
	}
	role := to.Role
	switch {
	case to.Kind != record.Tensor:
		return nil, op.BadParam("role", "needs a dtype of numbers")
	case role != record.Boxes:
		return func(_ *op.Chunk, v *record.Value) error { return markRows(v, role) }, nil
	case to.DType != record.Float32 && to.DType != record.Float64:
		return nil, op.BadParam("dtype", "must be float32 or float64 for boxes")
	}
	to.Shape = []int{record.AnyDim, 4}
	return func(c *op.Chunk, v *record.Value) error { return markBoxes(c, v, format) }, nil
}

func markRows(v *record.Value, role record.Role) error {
	switch rank := v.Shape.Rank(); {
	case role == record.Mask && rank != 2 && rank != 3:
		return fmt.Errorf("it is %s, but a mask is height x width, or count x height x width", v.Type())
	case rank == 0:
		return fmt.Errorf("it is %s, but box_values have a row for each box", v.Type())
	}
	v.Role = role
	return nil
}

// markBoxes also takes one box alone, and an empty list, whose shape cannot show the 4.
func markBoxes(c *op.Chunk, v *record.Value, format string) error {
	shape := record.Dims(v.Shape.Len()/4, 4)
	if v.Shape != shape && v.Shape != record.Dims(4) && v.Shape.Len() != 0 {
		return fmt.Errorf("it is %s, but boxes are count x 4", v.Type())
	}
	v.Role, v.Shape = record.Boxes, shape
	if format == "" || format == "xyxy" {
		return nil
	}
	if c.Own(v); v.DType == record.Float32 {
		toCorners(record.Elements[float32](*v), format == "cxcywh")
	} else {
		toCorners(record.Elements[float64](*v), format == "cxcywh")
	}
	return nil
}

func toCorners[T float32 | float64](boxes []T, centred bool) {
	for b := range slices.Chunk(boxes, 4) {
		if centred {
			b[0], b[1] = b[0]-b[2]/2, b[1]-b[3]/2
		}
		b[2], b[3] = b[0]+b[2], b[1]+b[3]
	}
}
