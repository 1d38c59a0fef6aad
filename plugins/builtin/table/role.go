package table

import (
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/targets"
)

// roleParams let cast say what a table's plain numbers mean, which no file format does.
func roleParams() []op.Param {
	return []op.Param{
		{
			Name: "role", Type: op.String, Choices: []string{"boxes", "box_values", "mask", "keypoints", "none"},
			Doc: "Makes the field follow the image through geometric steps. box_values have a row for each box, as labels do. " +
				"none says that the field should stay as it is.",
		},
		{
			Name: "box_format", Type: op.String, Choices: []string{"xyxy", "xywh", "cxcywh"},
			Doc: "How boxes are stored, in pixels. They become xyxy, which is the default. COCO's are xywh.",
		},
		{
			Name: "keypoint_format", Type: op.String, Choices: []string{"xy", "xyv"},
			Doc: "How keypoints are stored, where a flat list holds all of an object's. COCO's are xyv, with a visibility.",
		},
		{
			Name: "flip_indices", Type: op.Ints, Min: new(0.0),
			Doc: "For each keypoint of an object, the one that it changes places with when the image is mirrored. " +
				"For a nose, a left eye and a right eye it is [0, 2, 1].",
		},
	}
}

// readMirrors returns what is known of left and right once a field has been cast.
func readMirrors(cfg op.Config) (record.Mirrors, error) {
	if !cfg.Params.Has("flip_indices") {
		return cfg.In.Mirrors, nil
	}
	if cfg.Params.String("role") != record.Keypoints.String() {
		return nil, op.BadParam("flip_indices", "needs `role: keypoints`")
	}
	indices := cfg.Params.Ints("flip_indices")
	for i, other := range indices {
		if other >= len(indices) || indices[other] != i {
			return nil, op.BadParam("flip_indices", "takes keypoint %d to %d, but not back; list each keypoint's counterpart, counting from 0", i, other)
		}
	}
	isOwn := func(m record.Mirror) bool { return m.Field == cfg.Field }
	return append(slices.DeleteFunc(slices.Clone(cfg.In.Mirrors), isOwn), record.Mirror{Field: cfg.Field, Indices: indices}), nil
}

// marker gives a converted value its role.
type marker func(*op.Chunk, *record.Value) error

// readRole puts the chosen role into to. With none chosen, the marker is nil.
func readRole(p op.Params, to *record.Type) (marker, error) {
	format := p.String("box_format")
	if format != "" && p.String("role") != record.Boxes.String() {
		return nil, op.BadParam("box_format", "needs `role: boxes`")
	}
	if p.Has("keypoint_format") && p.String("role") != record.Keypoints.String() {
		return nil, op.BadParam("keypoint_format", "needs `role: keypoints`")
	}
	if !p.Has("role") {
		return nil, nil
	}
	if err := to.Role.UnmarshalText([]byte(p.String("role"))); err != nil {
		return nil, err
	}
	role := to.Role
	switch {
	case role == record.NoRole:
		return markToStay, nil
	case to.Kind != record.Tensor:
		return nil, op.BadParam("role", "needs a dtype of numbers")
	case role != record.Boxes && role != record.Keypoints:
		return func(_ *op.Chunk, v *record.Value) error { return markRows(v, role) }, nil
	case to.DType != record.Float32 && to.DType != record.Float64:
		return nil, op.BadParam("dtype", "must be float32 or float64 for %s", role)
	case role == record.Keypoints:
		to.Shape = nil
		width := len(p.String("keypoint_format"))
		return func(_ *op.Chunk, v *record.Value) error { return markKeypoints(v, width) }, nil
	}
	to.Shape = []int{record.AnyDim, 4}
	return func(c *op.Chunk, v *record.Value) error { return markBoxes(c, v, format) }, nil
}

func markToStay(_ *op.Chunk, v *record.Value) error {
	v.Role, v.Marks = record.NoRole, targets.Stays
	v.Items = slices.Clone(v.Items)
	for i := range v.Items { // After batch, these are the rows.
		v.Items[i].Role = record.NoRole
	}
	return nil
}

// markKeypoints cuts the last dimension into points of width numbers. At a width of 0 it must be one point.
func markKeypoints(v *record.Value, width int) error {
	dims := v.Shape.Slice()
	if len(dims) == 0 || len(dims) > 3 {
		return fmt.Errorf("it is %s, but keypoints are count x 2 or 3, or such a table for each object", v.Type())
	}
	lead, last := dims[:len(dims)-1], dims[len(dims)-1]
	if width == 0 {
		if last != 2 && last != 3 && last != 0 {
			return fmt.Errorf("it is %s, but a keypoint is 2 or 3 numbers; for a flat list of them, give `keypoint_format: xy` or `xyv`", v.Type())
		}
		width = max(last, 2)
	}
	switch {
	case last%width != 0:
		return fmt.Errorf("it is %s, which does not divide into keypoints of %d numbers; check `keypoint_format`", v.Type(), width)
	case last != width || len(lead) == 0:
		v.Shape = record.Dims(append(lead, last/width, width)...)
	}
	v.Role = record.Keypoints
	return nil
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
	if format == "" && v.DType == record.Float32 {
		return checkCorners(record.Elements[float32](*v))
	}
	if format == "" {
		return checkCorners(record.Elements[float64](*v))
	}
	if format == "xyxy" {
		return nil
	}
	if c.Own(v); v.DType == record.Float32 {
		toCorners(record.Elements[float32](*v), format == "cxcywh")
	} else {
		toCorners(record.Elements[float64](*v), format == "cxcywh")
	}
	return nil
}

// checkCorners finds boxes of another format, where none was named.
func checkCorners[T float32 | float64](boxes []T) error {
	for b := range slices.Chunk(boxes, 4) {
		if b[2] < b[0] || b[3] < b[1] {
			return op.Fatal(fmt.Errorf("the box %v ends before it starts, so it is not x1, y1, x2, y2; give `box_format: xywh`, "+
				"as COCO's are, or `cxcywh`, or `xyxy` to take it as it is", b))
		}
	}
	return nil
}

func toCorners[T float32 | float64](boxes []T, centred bool) {
	for b := range slices.Chunk(boxes, 4) {
		if centred {
			b[0], b[1] = b[0]-T(b[2]/2), b[1]-T(b[3]/2) //nolint:unconvert // It keeps arm64 from fusing a product with a sum.
		}
		b[2], b[3] = b[0]+b[2], b[1]+b[3]
	}
}
