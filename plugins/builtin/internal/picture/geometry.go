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
func (l *leg) lastToFloat() *pixelMap {
	if n := len(l.maps); n > 0 && l.maps[n-1].apply == nil && !l.maps[n-1].gray {
		return &l.maps[n-1]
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
	return d.move(motion{x: line{size: d.form.Width, flip: x}, y: line{size: d.form.Height, flip: y}})
}

// Resize scales the image to the given size. Masks get the nearest pixel, whatever the filter.
func (d *Draft) Resize(width, height int, filter pixel.Filter) error {
	if width == d.form.Width && height == d.form.Height {
		return nil
	}
	// Pillow starts with the height where that shrinks much more than the width. The order shows
	// only where the first pass clips.
	lost := d.form.Height - height
	if filter == pixel.Bicubic && d.form.DType == record.Uint8 && width != d.form.Width && lost > max(2*(d.form.Width-width), 0) {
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

// Transpose exchanges rows and columns.
func (d *Draft) Transpose() error {
	m, err := d.Peek()
	if err != nil {
		return err
	}
	if err := d.move(motion{x: line{size: m.Height}, y: line{size: m.Width}, transpose: true}); err != nil {
		return err
	}
	out := d.New(m.Format, m.Height, m.Width)
	pixel.Transpose(out.view(), m.view())
	d.Replace(out)
	return nil
}

// maskOnly reports whether the step's field is itself a mask tensor, so that there are no pixels.
func (d *Draft) maskOnly() bool { return d.form.Role == record.Mask && d.bytes == nil }
