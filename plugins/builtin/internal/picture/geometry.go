package picture

import (
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// leg is the edits on one side of a resize. They all commute, which is why a crop can be carried out
// first wherever it was written.
type leg struct {
	window       Rect // before the flips
	flipX, flipY bool
	maps         []pixelMap
}

// leg is the side that new edits go to.
func (d *Draft) leg() *leg {
	if d.resized {
		return &d.after
	}
	return &d.before
}

// within returns where r, a part of the leg's output, lies in its input.
func (l *leg) within(r Rect) Rect {
	if l.flipX {
		r.X = l.window.Width - r.X - r.Width
	}
	if l.flipY {
		r.Y = l.window.Height - r.Y - r.Height
	}
	r.X, r.Y = r.X+l.window.X, r.Y+l.window.Y
	return r
}

// lastToFloat returns the last map if pixel.ToFloat carries it out.
func lastToFloat(maps []pixelMap) *pixelMap {
	if n := len(maps); n > 0 && maps[n-1].apply == nil && !maps[n-1].gray {
		return &maps[n-1]
	}
	return nil
}

// Crop keeps r, which lies inside the image.
func (d *Draft) Crop(r Rect) error {
	err := d.move(motion{x: shifted(r.X, r.Width), y: shifted(r.Y, r.Height), clamp: true})
	if err == nil {
		d.leg().window = d.leg().within(r)
	}
	return err
}

// Flip mirrors the image left to right if x is set, and top to bottom if y is.
func (d *Draft) Flip(x, y bool) error {
	l := d.leg()
	l.flipX, l.flipY = l.flipX != x, l.flipY != y
	return d.move(flipped(d.form.Width, d.form.Height, x, y))
}

// Resize scales the image to the given size. Masks get the nearest pixel, whatever the filter.
func (d *Draft) Resize(width, height int, filter pixel.Filter) error {
	reduced := d.postponed && filter != pixel.Nearest && d.reduce(width, height)
	d.postponed = false
	if width == d.form.Width && height == d.form.Height {
		return nil
	}
	// Pillow starts with the height where that shrinks much more than the width. The order shows
	// in the last bit, and more where the first pass clips. A reduced source is not yet cropped,
	// and would be decoded in its whole width.
	lost := d.form.Height - height
	exact := filter == pixel.Bicubic || filter == pixel.ExactBilinear
	if exact && !reduced && d.form.DType == record.Uint8 && width != d.form.Width && lost > max(2*(d.form.Width-width), 0) {
		if err := d.Resize(d.form.Width, height, filter); err != nil {
			return err
		}
	}
	if d.resized && !d.maskOnly() {
		if _, err := d.Peek(); err != nil {
			return err
		}
	}
	if err := d.move(motion{x: scaled(width, filter), y: scaled(height, filter)}); err != nil {
		return err
	}
	d.resized, d.width, d.height, d.filter = true, width, height, filter
	d.after = leg{window: Rect{Width: width, Height: height}, maps: d.mapsAfter[:0]}
	return nil
}

// QuarterTurn turns the image by a right angle.
func (d *Draft) QuarterTurn(clockwise bool) error {
	if _, turned := d.encoded.(*transposition); turned || d.edited() || d.source.Planar() {
		if _, err := d.Peek(); err != nil {
			return err
		}
	}
	if err := d.transpose(); err != nil {
		return err
	}
	return d.Flip(clockwise, !clockwise)
}

// transpose exchanges the rows and columns of an image that has just been started or loaded, and has
// had only pointwise edits.
func (d *Draft) transpose() error {
	if err := d.move(transposed(d.form.Width, d.form.Height)); err != nil {
		return err
	}
	d.transposeSource()
	return nil
}

func (d *Draft) transposeSource() {
	stored := d.source
	d.source.Width, d.source.Height = stored.Height, stored.Width
	d.before.window = Rect{Width: stored.Height, Height: stored.Width}
	if d.encoded != nil {
		d.encoded = &transposition{d, d.encoded}
		return
	}
	d.source.Data, d.shared = d.alloc(len(stored.Data)), false
	pixel.Transpose(d.source.view(), stored.view())
}

// transposition is a turned photo, of which a later crop may want little.
type transposition struct {
	draft  *Draft
	stored Encoded
}

func (t *transposition) Decode(r Rect, alloc func(n int) []byte) (pixel.View, error) {
	borrow := func(n int) []byte { return t.draft.borrow(&t.draft.stored, n) }
	in, err := t.stored.Decode(Rect{X: r.Y, Y: r.X, Width: r.Height, Height: r.Width}, borrow)
	if err != nil {
		return in, err
	}
	out := pixel.Dense(in.Format, r.Width, r.Height, alloc(r.Width*r.Height*in.Size()))
	pixel.Transpose(out, in)
	return out, nil
}

// maskOnly reports whether the step's field is itself a mask tensor, so that there are no pixels.
func (d *Draft) maskOnly() bool { return d.form.Role == record.Mask && d.bytes == nil }
