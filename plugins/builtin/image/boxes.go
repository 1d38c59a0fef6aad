package image

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
	"github.com/cedar-engine/cedar-engine/internal/targets"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
)

type box struct{ left, top, right, bottom float64 }

func boxOf(r picture.Rect) box {
	return box{float64(r.X), float64(r.Y), float64(r.X + r.Width), float64(r.Y + r.Height)}
}

func (b box) area() float64 { return float64(max(b.right-b.left, 0) * max(b.bottom-b.top, 0)) }

func (b box) centeredIn(other box) bool {
	x, y := (b.left+b.right)/2, (b.top+b.bottom)/2
	return other.left < x && x < other.right && other.top < y && y < other.bottom
}

// overlap is the area of the intersection over that of the union.
func (b box) overlap(other box) float64 {
	both := box{max(b.left, other.left), max(b.top, other.top), min(b.right, other.right), min(b.bottom, other.bottom)}.area()
	return both / (b.area() + other.area() - both)
}

var errNoBoxes = errors.New("the step needs exactly one field with the role boxes")

// boxesOf returns the sample's one field of boxes, and a copy of them.
func boxesOf(it *op.Item) (*record.Value, []box, error) {
	isBoxes := func(f record.Field) bool { return f.Value.Role == record.Boxes }
	i := slices.IndexFunc(it.Fields, isBoxes)
	if i < 0 || slices.ContainsFunc(it.Fields[i+1:], isBoxes) {
		return nil, nil, errNoBoxes
	}
	v := &it.Fields[i].Value
	if v.Kind == record.Tensor && v.Shape.Rank() > 0 && v.Shape == record.Dims(v.Shape.Dim(0), 4) {
		switch v.DType {
		case record.Float32:
			return v, readBoxes[float32](*v), nil
		case record.Float64:
			return v, readBoxes[float64](*v), nil
		case record.Int32:
			return v, readBoxes[int32](*v), nil
		case record.Int64:
			return v, readBoxes[int64](*v), nil
		}
	}
	return nil, nil, picture.NotBoxes(it.Fields[i].Name, *v)
}

func readBoxes[T float32 | float64 | int32 | int64](v record.Value) []box {
	boxes := make([]box, 0, v.Shape.Dim(0))
	for b := range slices.Chunk(record.Elements[T](v), 4) {
		boxes = append(boxes, box{float64(b[0]), float64(b[1]), float64(b[2]), float64(b[3])})
	}
	return boxes
}

// row returns the bytes at index i of a tensor's first dimension.
func row(v *record.Value, i int) []byte {
	size := len(v.Data) / v.Shape.Dim(0)
	return v.Data[i*size:][:size]
}

// needBoxes refuses a step whose samples cannot have boxes of their own.
func needBoxes(cfg op.Config, _ *op.Step) error {
	if cfg.Batched {
		return fmt.Errorf("step %s works on one sample at a time; move it before batch", cfg.ID)
	}
	for _, t := range cfg.In.Fields {
		if t.Role == record.Boxes || t.Kind == record.Null {
			return nil
		}
	}
	if cfg.In.Open {
		return nil
	}
	return errNoBoxes
}

// perBox reports whether a field of this role and rank has one entry for each box.
func perBox(role record.Role, rank int) bool {
	return role == record.Boxes || role == record.BoxValues || (role == record.Mask || role == record.Keypoints) && rank == 3
}

func sanitizeBoxes() op.Operator {
	return refine(operator(op.Spec{
		Name: "image.sanitize_boxes",
		Doc:  "Removes boxes that are too small or reach outside the image, with their labels, masks and keypoints.",
		Params: []op.Param{
			{Name: "min_size", Type: op.Float, Default: 1.0, Min: new(1.0), Doc: "The least width and height, in pixels."},
			{Name: "min_area", Type: op.Float, Default: 1.0, Min: new(1.0), Doc: "The least area."},
		},
		Traits: op.Traits{Deterministic: true, Cost: 0.001},
	}, func(p op.Params) (picture.Edit, error) {
		minSize, minArea := p.Float("min_size"), p.Float("min_area")
		return picture.Edit{Drafting: op.KeepsDraft, Apply: func(d *picture.Draft) error {
			width, height := float64(d.Form().Width), float64(d.Form().Height)
			return keepBoxes(d, func(b box) bool {
				inside := b.left >= 0 && b.top >= 0 && b.right <= width && b.bottom <= height
				return inside && b.right-b.left >= minSize && b.bottom-b.top >= minSize && b.area() >= minArea
			})
		}}, nil
	}), func(cfg op.Config, step *op.Step) error {
		for _, name := range cfg.In.Names() {
			t := cfg.In.Fields[name]
			if !perBox(t.Role, len(t.Shape)) && (!targets.Follows(t.Role) || t.Shape != nil) {
				continue
			}
			if len(t.Shape) > 0 {
				t.Shape = append([]int{record.AnyDim}, t.Shape[1:]...)
			}
			step.Reads, step.Writes, step.Out = append(step.Reads, name), append(step.Writes, name), step.Out.With(name, t)
			if parent, ok := cfg.In.Parent(name); ok && t.Role == record.Boxes { // Its objects go with their boxes.
				step.Reads, step.Writes = append(step.Reads, parent), append(step.Writes, parent)
			}
		}
		return needBoxes(cfg, step)
	})
}

func keepBoxes(d *picture.Draft, keep func(box) bool) error {
	_, boxes, err := boxesOf(d.Item())
	if err != nil {
		return err
	}
	var kept []int
	for i, b := range boxes {
		if keep(b) {
			kept = append(kept, i)
		}
	}
	for i := range d.Item().Fields {
		f := &d.Item().Fields[i]
		v := &f.Value
		if !perBox(v.Role, v.Shape.Rank()) {
			continue
		}
		if d.InClip() && (v.Role == record.Mask || v.Role == record.Keypoints) {
			return fmt.Errorf("field %q is %s, which beside a clip may have a row for each frame or for each box; drop it with select first", f.Name, v.Type())
		}
		if v.Kind != record.Tensor || v.Shape.Rank() == 0 || v.Shape.Dim(0) != len(boxes) {
			return fmt.Errorf("field %q is %s, but needs one row for each of %d boxes", f.Name, v.Type(), len(boxes))
		}
		if len(kept) == len(boxes) {
			continue
		}
		out := d.Chunk().Tensor(v.DType, v.Role, record.Dims(append([]int{len(kept)}, v.Shape.Slice()[1:]...)...))
		for to, from := range kept {
			copy(row(&out, to), row(v, from))
		}
		out.Marks = v.Marks
		*v = out
	}
	if s := &d.Item().Sample; len(kept) < len(boxes) {
		at := slices.IndexFunc(s.Fields, func(f record.Field) bool { return f.Value.Role == record.Boxes })
		members.KeepObjects(s, s.Fields[at].Name, len(boxes), kept, d.Chunk().Alloc)
		targets.DropBoxes(s, len(boxes))
	}
	return nil
}
