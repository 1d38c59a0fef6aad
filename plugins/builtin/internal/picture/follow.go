package picture

import (
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/targets"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// motion is one geometric edit, in the form that masks and boxes follow.
type motion struct {
	x, y      line
	transpose bool
	warp      *warping // with it, x and y have only their sizes
	clamp     bool     // boxes are cut to the new image, and keypoints outside it become invisible
}

// line is a motion along one axis: a scale, a flip or a shift.
type line struct {
	size        int // afterwards
	scale, flip bool
	centered    bool   // a scale takes the input under each output's centre, and not under its corner
	offset      int    // of the first output in the input
	border      string // the padding mode
}

func shifted(offset, size int) line { return line{size: size, offset: offset} }

func flipped(width, height int, x, y bool) motion {
	return motion{x: line{size: width, flip: x}, y: line{size: height, flip: y}}
}

func transposed(width, height int) motion {
	return motion{x: line{size: height}, y: line{size: width}, transpose: true}
}

// scaled picks a mask's pixels as torchvision does, unless the image gets the nearest pixels too:
// then both get the same.
func scaled(size int, filter pixel.Filter) line {
	return line{size: size, scale: true, centered: filter == pixel.Nearest}
}

// move gives the draft its new size, and moves the sample's masks, boxes and keypoints.
func (d *Draft) move(m motion) error {
	if err := checkSize(m.x.size, m.y.size); err != nil {
		return err
	}
	from := follower{d.chunk, d.part.batched, d.form.Width, d.form.Height, d.part.mirrors}
	for i := range d.item.Fields {
		f := &d.item.Fields[i]
		own := f.Name == d.part.field
		if own && d.maskOnly() || !own && d.follow && d.form.Role != record.Mask {
			if err := from.move(f.Name, &f.Value, m); err != nil {
				return err
			}
		}
	}
	d.form.Width, d.form.Height = m.x.size, m.y.size
	return nil
}

// follower moves the targets of an image that has the given size before the motion.
type follower struct {
	chunk         *op.Chunk
	batched       bool
	width, height int
	mirrors       record.Mirrors
}

func (f follower) move(name string, v *record.Value, m motion) error {
	rank := v.Shape.Rank()
	switch {
	case v.Kind == record.List && f.batched:
		v.Items = slices.Clone(v.Items)
		for i := range v.Items {
			if err := f.move(name, &v.Items[i], m); err != nil {
				return err
			}
		}
	case v.Kind != record.Tensor:
	case v.Role == record.Mask:
		if rank < 2 || v.Shape.Dim(rank-2) != f.height || v.Shape.Dim(rank-1) != f.width {
			return fmt.Errorf("the mask in field %q is %s, but its image is %d high and %d wide", name, v.Type(), f.height, f.width)
		}
		if err := f.chunk.Reserve(int64(len(v.Data)/max(f.width*f.height, 1)) * int64(m.x.size*m.y.size)); err != nil {
			return err
		}
		f.moveMask(v, m)
	case v.Role == record.Boxes && v.Shape.Len() > 0:
		f.chunk.Own(v)
		if rank < 1 || v.Shape.Dim(rank-1) != 4 || !moveAnyBoxes(*v, m, f) {
			return NotBoxes(name, *v)
		}
	case v.Role == record.Keypoints && v.Shape.Len() > 0:
		f.chunk.Own(v)
		if !moveAnyKeypoints(*v, m, f) {
			return fmt.Errorf("field %q is %s, but keypoints end in x, y and an optional visibility, of float32, float64, int32 or int64", name, v.Type())
		}
		if m.mirrors(f.width, f.height) {
			return targets.SwapSides(name, *v, f.mirrors)
		}
	}
	return nil
}

// NotBoxes is the error for a field that has the role of boxes, but not their type.
func NotBoxes(field string, v record.Value) error {
	return fmt.Errorf("field %q is %s, but boxes are count x 4, of float32, float64, int32 or int64", field, v.Type())
}

func (f follower) moveMask(v *record.Value, m motion) {
	dims, width, height := v.Shape.Slice(), f.width, f.height
	dims[len(dims)-2], dims[len(dims)-1] = m.y.size, m.x.size
	out := f.chunk.Tensor(v.DType, v.Role, record.Dims(dims...))
	planes, format := v.Shape.Len()/max(width*height, 1), Format{DType: v.DType, Channels: 1}
	xs, ys, zero := m.x.inputs(width), m.y.inputs(height), make([]byte, format.Size())
	for i := range planes {
		dst, src := nth(out.Data, i, planes), nth(v.Data, i, planes)
		to, from := pixel.Dense(format, m.x.size, m.y.size, dst), pixel.Dense(format, width, height, src)
		switch {
		case m.transpose:
			pixel.Transpose(to, from)
		case m.warp != nil:
			m.warp.mask.Apply(to, from)
		default:
			gather(dst, src, width, xs, ys, zero)
		}
	}
	out.Marks = v.Marks
	*v = out
}

func moveAnyBoxes(v record.Value, m motion, before follower) bool {
	switch v.DType {
	case record.Float32:
		moveBoxes(record.Elements[float32](v), m, before)
	case record.Float64:
		moveBoxes(record.Elements[float64](v), m, before)
	case record.Int32:
		moveBoxes(record.Elements[int32](v), m, before)
	case record.Int64:
		moveBoxes(record.Elements[int64](v), m, before)
	default:
		return false
	}
	return true
}

func moveBoxes[T float32 | float64 | int32 | int64](boxes []T, m motion, before follower) {
	if m.warp != nil {
		warpBoxes(boxes, m)
		return
	}
	for b := range slices.Chunk(boxes, 4) {
		if m.transpose {
			b[0], b[1], b[2], b[3] = b[1], b[0], b[3], b[2]
			continue
		}
		x1, x2 := m.x.span(float64(b[0]), float64(b[2]), before.width, m.clamp)
		y1, y2 := m.y.span(float64(b[1]), float64(b[3]), before.height, m.clamp)
		b[0], b[1], b[2], b[3] = T(x1), T(y1), T(x2), T(y2)
	}
}

// span moves a box's two edges along an axis that had n pixels.
func (l line) span(low, high float64, n int, clamp bool) (float64, float64) {
	size := float64(l.size)
	switch {
	case l.scale:
		return low * l.ratio(n), high * l.ratio(n)
	case l.flip:
		return size - high, size - low
	case clamp:
		return min(max(low-float64(l.offset), 0), size), min(max(high-float64(l.offset), 0), size)
	}
	return low, high
}

// ratio is the scale of an axis that had n pixels, in torchvision's precision.
func (l line) ratio(n int) float64 { return float64(float32(float64(l.size) / float64(n))) }

// inputs returns which of n inputs each output shows, or -1 for the fill.
func (l line) inputs(n int) []int32 {
	if l.centered {
		return pixel.NearestInputs(n, l.size)
	}
	inputs := make([]int32, l.size)
	for i := range inputs {
		at := i + l.offset
		if l.flip {
			at = n - 1 - i
		} else if l.scale {
			at = min(int(float32(i)*(float32(n)/float32(l.size))), n-1)
		}
		if at < 0 || at >= n {
			at = beyond(at, n, l.border)
		}
		inputs[i] = int32(at)
	}
	return inputs
}

// beyond returns the pixel that a border shows at a position outside 0 to n.
func beyond(at, n int, mode string) int {
	switch mode {
	case "edge":
		return min(max(at, 0), n-1)
	case "reflect":
		period := max(2*n-2, 1)
		at = (at%period + period) % period
		return min(at, period-at)
	case "symmetric":
		at = (at%(2*n) + 2*n) % (2 * n)
		return min(at, 2*n-1-at)
	}
	return -1
}

// gather fills dst with the pixels of src in columns xs and rows ys. fill is one pixel.
func gather(dst, src []byte, width int, xs, ys []int32, fill []byte) {
	size := len(fill)
	blank := slices.Repeat(fill, len(xs))
	type stretch struct{ to, from, n int } // bytes that are adjacent in both rows
	var stretches []stretch
	for i, x := range xs {
		switch {
		case x < 0:
		case i > 0 && x > 0 && xs[i-1] == x-1:
			stretches[len(stretches)-1].n += size
		default:
			stretches = append(stretches, stretch{i * size, int(x) * size, size})
		}
	}
	for i, y := range ys {
		out := nth(dst, i, len(ys))
		copy(out, blank)
		if y < 0 {
			continue
		}
		in := src[int(y)*width*size:]
		for _, s := range stretches {
			if s.n == 1 {
				out[s.to] = in[s.from]
			} else {
				copy(out[s.to:][:s.n], in[s.from:])
			}
		}
	}
}
