package picture

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// PillowParam lets a step choose between the two ways in which torchvision computes it.
var PillowParam = op.Param{
	Name: "pillow", Type: op.Bool, Default: false,
	Doc: "Give exactly the pixels that Pillow gives, and so torchvision on a Pillow image. It needs grey or RGB uint8.",
}

// Filters has the filters by the names that torchvision gives them.
var Filters = map[string]pixel.Filter{"nearest": pixel.Nearest, "bilinear": pixel.Bilinear, "bicubic": pixel.Bicubic}

// FiltersNamed returns the one filter of that name, or the two that timm's random picks from.
func FiltersNamed(name string) []pixel.Filter {
	if name == "random" {
		return []pixel.Filter{pixel.Bilinear, pixel.Bicubic}
	}
	return []pixel.Filter{Filters[name]}
}

// CheckPillow refuses an image for which Pillow's arithmetic is not defined.
func CheckPillow(f Form) error {
	if f.Role != record.Mask && (f.DType == record.Float32 || f.Channels == 2 || f.Channels == 4) {
		return errors.New("the step computes as Pillow does, which needs a grey or RGB image of uint8; put it before image.to_float")
	}
	return nil
}

// CheckFill refuses a parameter that has neither one value nor one per channel. It may have none.
func CheckFill(name string, values []float64, f Form) error {
	if len(values) > 1 && len(values) != f.Channels && f.Channels != record.AnyDim && f.Role != record.Mask {
		return fmt.Errorf("%s has %d values, but the image has %d channels", name, len(values), f.Channels)
	}
	return nil
}

// Warp replaces the image with one of the given size. Masks get the nearest pixel, and 0 outside the image.
func (d *Draft) Warp(w pixel.Warp, width, height int) error {
	forward, ok := w.Matrix.Inverse()
	if !ok {
		return errors.New("the warp would flatten the image to a line")
	}
	m := motion{x: line{size: width}, y: line{size: height}, warp: &warping{w, forward}, clamp: true}
	m.warp.mask.Filter, m.warp.mask.Fill = pixel.Nearest, nil
	if d.maskOnly() {
		return d.move(m)
	}
	in, err := d.Peek()
	if err == nil {
		err = d.move(m)
	}
	if err != nil {
		return err
	}
	return d.warpPixels(w, in)
}

// WarpAlone is Warp for a step that keeps the image's size, and that targets do not follow.
func (d *Draft) WarpAlone(w pixel.Warp) error {
	in, err := d.Peek()
	if err != nil {
		return err
	}
	return d.warpPixels(w, in)
}

func (d *Draft) warpPixels(w pixel.Warp, in Image) error {
	err := CheckFill("fill", w.Fill, in.Form)
	if err == nil && w.Pillow {
		err = CheckPillow(in.Form)
	}
	if err != nil {
		return err
	}
	d.Replace(Image{Form: Form{in.Format, d.form.Height, d.form.Width, record.Image}})
	d.encoded, d.decoder = &warped{w, in, d.form.Width, d.form.Height}, d.part
	return nil
}

// warped is the result of a warp, of which a later crop may want little.
type warped struct {
	pixel.Warp
	in            Image
	width, height int
}

func (w *warped) Decode(r Rect, alloc func(n int) []byte) (pixel.View, error) {
	out := pixel.Dense(w.in.Format, r.Width, r.Height, alloc(r.Width*r.Height*w.in.Size()))
	w.ApplyPart(out, w.in.view(), r.X, r.Y, w.width, w.height)
	return out, nil
}

// warping is a warp, in the form that targets follow.
type warping struct {
	mask    pixel.Warp
	forward pixel.Matrix // from the old image to the new
}

// warpBoxes gives each box the smallest one around its four corners, cut to the new image.
func warpBoxes[T float32 | float64 | int32 | int64](boxes []T, m motion) {
	cut := func(at float64, l line) T { return T(min(max(at, 0), float64(l.size))) }
	for b := range slices.Chunk(boxes, 4) {
		left, top, right, bottom := m.warp.forward.Bounds(float64(b[0]), float64(b[1]), float64(b[2]), float64(b[3]))
		b[0], b[1], b[2], b[3] = cut(left, m.x), cut(top, m.y), cut(right, m.x), cut(bottom, m.y)
	}
}

// point takes a keypoint as a position, as torchvision does. One on the horizon is put just outside the image.
func (w *warping) point(x, y float64) (float64, float64) {
	x, y, _ = w.forward.Project(x, y)
	if math.IsNaN(x+y) || math.IsInf(x+y, 0) {
		return -1, -1
	}
	return x, y
}
