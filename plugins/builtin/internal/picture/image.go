// Package picture is what the built-in image families share: the checked view of an image value, and
// the fused kernel, which a step joins through Bind.
//
// A step describes its work as edits to a Draft. The Draft puts off what it can, and then computes
// only the pixels that are left, a few rows at a time. A step on its own is a run of one, so fused
// and unfused plans go through the same loops.
package picture

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

type (
	// Format is a pixel's element type, Uint8 or Float32, and its number of channels.
	Format = pixel.Format
	// Rect is a rectangle of pixels.
	Rect = pixel.Rect
)

// MaxPixels is the size of the largest image that a step may make.
const MaxPixels = 1 << 30

// Form is everything about an image but its pixels. While a step is being bound, a size that is not
// known is record.AnyDim, and a DType that is not known is 0.
type Form struct {
	Format
	Height, Width int
	// Role is record.Image for interleaved pixels, or record.Planar. Only a step that decodes or
	// is geometric meets record.Mask.
	Role record.Role
}

// Planar reports whether each channel lies in a plane of its own.
func (f Form) Planar() bool { return f.Role == record.Planar }

// Shape is the shape of the image's tensor.
func (f Form) Shape() record.Shape {
	if f.Planar() {
		return record.Dims(f.Channels, f.Height, f.Width)
	}
	if f.Role == record.Mask {
		return record.Dims(f.Height, f.Width)
	}
	return record.Dims(f.Height, f.Width, f.Channels)
}

// Image is a tensor that is known to be an image: dense, not empty, uint8 or float32, and of one to
// four channels.
type Image struct {
	Form
	Data []byte
}

// View checks that the value of the named field is an image. A tensor with no role counts as
// interleaved, and one of height x width as one channel.
func View(field string, v record.Value) (Image, error) {
	var dims [record.MaxRank]int
	for i := range v.Shape.Rank() {
		dims[i] = v.Shape.Dim(i)
	}
	form, problem := formOf(record.Type{Kind: v.Kind, DType: v.DType, Role: v.Role, Shape: dims[:v.Shape.Rank()]})
	if problem != "" {
		return Image{}, notAnImage(field, v.Type(), problem)
	}
	return Image{form, v.Data}, nil
}

// Value wraps the image, without a copy.
func (m Image) Value() record.Value {
	return record.Value{Kind: record.Tensor, DType: m.DType, Role: m.Role, Shape: m.Shape(), Data: m.Data}
}

// Floats views the elements of a float32 image.
func (m Image) Floats() []float32 { return record.Elements[float32](record.Value{Data: m.Data}) }

func (m Image) view() pixel.View { return pixel.Dense(m.Format, m.Width, m.Height, m.Data) }

// formOf reads what t says of an image, or says why no value of that type is one. The form has no
// role if t leaves the layout open.
func formOf(t record.Type) (f Form, problem string) {
	f = Form{Format{DType: t.DType, Channels: record.AnyDim}, record.AnyDim, record.AnyDim, record.Image}
	switch {
	case t.Kind == record.Bytes:
		return f, "; decode it first"
	case t.Kind != record.Tensor && (t.Kind != record.Null || t.Shape != nil):
		return f, ", which is a tensor"
	case isHalf(t.DType):
		return f, " of uint8 or float32. It was rounded where its chain of image steps ended; move image.to_float's dtype to a to_float after this step"
	case t.DType != 0 && t.DType != record.Uint8 && t.DType != record.Float32:
		return f, " of uint8 or float32"
	case t.Shape == nil:
		f.Role = t.Role
	case len(t.Shape) == 2:
		f.Height, f.Width, f.Channels = t.Shape[0], t.Shape[1], 1
	case len(t.Shape) != 3:
		return f, " of height x width x channel, or a clip of those"
	case t.Role == record.Planar:
		f.Channels, f.Height, f.Width, f.Role = t.Shape[0], t.Shape[1], t.Shape[2], record.Planar
	default:
		f.Height, f.Width, f.Channels = t.Shape[0], t.Shape[1], t.Shape[2]
	}
	if f.Channels > pixel.MaxChannels || f.Channels == 0 {
		return f, " of height x width x channel, with 1 to 4 channels"
	}
	if f.Height == 0 || f.Width == 0 {
		return f, " of at least one pixel"
	}
	return f, ""
}

func notAnImage(field string, have record.Type, problem string) error {
	return fmt.Errorf("field %q is %s, but the step needs an image%s", field, have, problem)
}

func checkSize(width, height int) error {
	if width < 1 || height < 1 || width > MaxPixels/height {
		return fmt.Errorf("the result would be %d high and %d wide, but an image has from 1 to %d pixels", height, width, MaxPixels)
	}
	return nil
}
