package picture

import (
	"context"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// Draft is one sample's image, with the edits that are still to be carried out on it. It is valid
// only during Edit.Apply.
type Draft struct {
	sample
	scratch
	whole   *op.Item // the sample, also while item stands in for it
	answers map[question]answer
}

// sample is the part of a Draft that starts afresh for each image. The pixels flow from the source
// through before, then through the resize and after if resized is set.
type sample struct {
	ctx    context.Context
	chunk  *op.Chunk
	item   *op.Item
	part   *part // the step that is running
	rand   op.Rand
	follow bool // masks and boxes move too
	inClip bool
	form   Form // with every edit so far

	source      Image // with no Data while encoded is set
	shared      bool  // source.Data must not be written to
	encoded     Encoded
	overhead    int   // the bytes that encoded takes to decode, beside the pixels
	decoder     *part // the step that gave encoded
	bytes       []byte
	bytesShared bool
	postponed   bool // encoded waits for a resize, even if that is in another kernel

	before, after leg
	resized       bool
	width, height int // of the resize's whole output
	filter        pixel.Filter
	boxX, boxY    pixel.Box // what the resize covers of a reduced source
}

// Encoded is an image whose pixels are made only when asked for, and in part.
type Encoded interface {
	// Decode returns the pixels in r, in memory from one call of alloc, and dense if r is the whole
	// image. Whether it fails must not depend on r.
	Decode(r Rect, alloc func(n int) []byte) (pixel.View, error)
}

// Form describes the image as the edits so far leave it.
func (d *Draft) Form() Form { return d.form }

// Rand is the running step's random stream for this sample.
func (d *Draft) Rand() *op.Rand { return &d.rand }

// Item is the sample, for its other fields. The image's own field is out of date.
func (d *Draft) Item() *op.Item { return d.item }

// Chunk is where the memory for those other fields comes from.
func (d *Draft) Chunk() *op.Chunk { return d.chunk }

// Context is that of the kernel's call.
func (d *Draft) Context() context.Context { return d.ctx }

// New returns an interleaved image of unspecified content, in the chunk's memory.
func (d *Draft) New(f Format, width, height int) Image {
	return Image{Form{f, height, width, record.Image}, d.alloc(width * height * f.Size())}
}

// Pixels carries out the edits so far and returns the image, always interleaved, for the step to
// change in place. It is for work that needs more than one pixel at a time; Map is cheaper.
func (d *Draft) Pixels() (Image, error) {
	m, err := d.Peek()
	if err == nil && d.shared {
		own := d.New(m.Format, m.Width, m.Height)
		copy(own.Data, m.Data)
		d.Replace(own)
	}
	return d.source, err
}

// Peek is Pixels for a step that only reads them, which may save a copy.
func (d *Draft) Peek() (Image, error) {
	if d.edited() || d.encoded != nil || d.source.Planar() {
		m := d.New(d.form.Format, d.form.Width, d.form.Height)
		if err := d.render(m.Data, false); err != nil {
			return Image{}, err
		}
		d.Replace(m)
	}
	return d.source, nil
}

// Replace makes m, which is interleaved and which the step owns, the image. A planar image stays
// planar. Masks and boxes do not move.
func (d *Draft) Replace(m Image) {
	d.source, d.shared, d.encoded, d.resized = m, false, nil, false
	d.overhead, d.postponed, d.boxX, d.boxY = 0, false, pixel.Box{}, pixel.Box{}
	d.form.Format, d.form.Width, d.form.Height = m.Format, m.Width, m.Height
	d.before = leg{window: Rect{Width: m.Width, Height: m.Height}, maps: d.mapsBefore[:0]}
}

// Encoded returns the field's bytes to a step that decodes.
func (d *Draft) Encoded() []byte { return d.bytes }

// Start is Replace for a step that decodes: the result takes m's role too.
func (d *Draft) Start(m Image) {
	d.form = m.Form
	d.Replace(m)
}

// Load is Start for an image that is decoded only once it is known which pixels are needed. Overhead is
// the memory that the decoder takes for itself.
func (d *Draft) Load(e Encoded, f Form, overhead int) {
	d.Start(Image{Form: f})
	d.encoded, d.decoder, d.overhead = e, d.part, overhead
}

// ChannelsFirst makes the result planar.
func (d *Draft) ChannelsFirst() { d.form.Role = record.Planar }

func (d *Draft) open(v record.Value) error {
	switch window, postponed := postponedWindow(v); {
	case postponed && d.part.drafted && !d.part.Decodes:
		return d.reopen(v, window)
	case d.part.Decodes && v.Kind != record.Bytes:
		return op.Mismatch(d.part.field, v.Type(), record.Type{Kind: record.Bytes})
	case d.part.Decodes:
		d.bytes, d.bytesShared = v.Data, v.Shared
	case v.Role == record.Mask && d.part.Geometric:
		if v.Kind != record.Tensor || v.Shape.Rank() < 2 || v.Shape.Len() == 0 {
			return fmt.Errorf("field %q is %s, but a mask ends in height x width", d.part.field, v.Type())
		}
		d.form = maskForm(v.Type())
	default:
		m, err := View(d.part.field, v)
		if err != nil {
			return err
		}
		d.Start(m)
		d.shared = v.Shared
	}
	return nil
}

// edited reports whether any pixel of the result differs from the source's.
func (d *Draft) edited() bool {
	b := &d.before
	return d.resized || b.flipX || b.flipY || len(b.maps) > 0 || b.window.Width != d.source.Width || b.window.Height != d.source.Height
}

// finish returns the result. If that takes any work, it goes in the memory that place gives.
func (d *Draft) finish(place func(Form) []byte) (record.Value, error) {
	if d.postponed {
		return d.postponedFile(), nil
	}
	m := Image{d.form, d.source.Data}
	if d.edited() || d.encoded != nil || d.source.Planar() != m.Planar() {
		m.Data = place(m.Form)
		return m.Value(), d.render(m.Data, m.Planar())
	}
	v := m.Value()
	v.Shared = d.shared
	return v, nil
}
