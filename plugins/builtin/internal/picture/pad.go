package picture

import (
	"math"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// PadModes lists the values of Padding.Mode, which mean what they do in torchvision.
var PadModes = []string{"constant", "edge", "reflect", "symmetric"}

// Padding is a border to add. A negative side is cut off instead.
type Padding struct {
	Left, Top, Right, Bottom int
	// Mode is one of PadModes. Empty means constant.
	Mode string
	// Fill is the constant: none for 0, one value, or one per channel. Masks get 0.
	Fill []float64
}

// PaddingParams reads torchvision's parameters padding, fill and padding_mode.
func PaddingParams(params op.Params) (Padding, error) {
	p := Padding{Mode: params.String("padding_mode"), Fill: params.Floats("fill")}
	switch sides := params.Ints("padding"); len(sides) {
	case 0:
	case 1, 2, 4:
		n := len(sides)
		p.Left, p.Top, p.Right, p.Bottom = sides[0], sides[1%n], sides[2%n], sides[3%n]
	default:
		return p, op.BadParam("padding", "must be one number, two (left and right, top and bottom) or four (left, top, right, bottom)")
	}
	return p, nil
}

// Pad adds a border.
func (d *Draft) Pad(p Padding) error {
	return d.PadCrop(p, Rect{Width: d.form.Width + p.Left + p.Right, Height: d.form.Height + p.Top + p.Bottom})
}

// PadCrop adds a border and then keeps r, without making the rest of the border.
func (d *Draft) PadCrop(p Padding, r Rect) error {
	r.X, r.Y = r.X-p.Left, r.Y-p.Top
	if r.X >= 0 && r.Y >= 0 && r.X+r.Width <= d.form.Width && r.Y+r.Height <= d.form.Height {
		return d.Crop(r)
	}
	m := motion{x: shifted(r.X, r.Width), y: shifted(r.Y, r.Height), clamp: true}
	m.x.border, m.y.border = p.Mode, p.Mode
	if d.maskOnly() {
		return d.move(m)
	}
	in, err := d.Peek()
	if err != nil {
		return err
	}
	fill, err := fillPixel(in.Format, p.Fill)
	if err == nil {
		err = d.move(m)
	}
	if err != nil {
		return err
	}
	d.Replace(Image{Form: d.form})
	d.encoded, d.decoder = &padded{in, m.x.inputs(in.Width), m.y.inputs(in.Height), fill}, d.part
	return nil
}

// padded is an image with a border, of which a later crop may want little.
type padded struct {
	inner  Image
	xs, ys []int32
	fill   []byte
}

func (p *padded) Decode(r Rect, alloc func(n int) []byte) (pixel.View, error) {
	out := pixel.Dense(p.inner.Format, r.Width, r.Height, alloc(r.Width*r.Height*len(p.fill)))
	gather(out.Data, p.inner.Data, p.inner.Width, p.xs[r.X:][:r.Width], p.ys[r.Y:][:r.Height], p.fill)
	return out, nil
}

func fillPixel(f Format, fill []float64) ([]byte, error) {
	if err := CheckFill("fill", fill, Form{Format: f}); err != nil {
		return nil, err
	}
	var values [pixel.MaxChannels]float32
	var levels [pixel.MaxChannels]byte
	for c := 0; c < f.Channels && len(fill) > 0; c++ {
		x := fill[c%len(fill)]
		values[c], levels[c] = float32(x), byte(math.Min(math.Max(x, 0), 255))
	}
	if f.DType == record.Uint8 {
		return levels[:f.Channels], nil
	}
	return record.NewTensor(values[:f.Channels], f.Channels).Data, nil
}
