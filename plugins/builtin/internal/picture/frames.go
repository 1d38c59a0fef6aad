package picture

import (
	"context"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// ClipField holds a sample's clip: an image with one more dimension in front, for time.
const ClipField = "video"

// imageRank is the rank of one image that has channels.
const imageRank = 3

// leadingDims is how many of a tensor's dimensions count images: that of a batch, and that of time.
func leadingDims(rank int, batched bool) (n int) {
	if batched {
		n++
	}
	if rank == n+imageRank+1 {
		n++
	}
	return n
}

// Field is what a step's `field` key stands for. With none, a step for images takes the clip of a
// sample that has no image.
func Field(cfg op.Config) string {
	_, hasImage := cfg.In.Fields["image"]
	t, hasClip := cfg.In.Fields[ClipField]
	// An open schema may have an image that it does not list, so there the type must allow a clip.
	anyRank := t.Shape == nil && (t.Kind == record.Null || t.Kind == record.Tensor)
	isClip := hasClip && (!cfg.In.Open || anyRank || t.Role == record.Image || t.Role == record.Planar)
	if cfg.Field == "" && isClip && !hasImage {
		return ClipField
	}
	return cfg.Field
}

// Need returns the field that a step edits.
func Need(it *op.Item, field string) (*record.Value, error) {
	v, err := it.Need(field)
	if err != nil && it.Get(ClipField) != nil {
		return nil, fmt.Errorf("%w. To edit the clip after a step that takes the whole sample, give this step `field: %s`", err, ClipField)
	}
	return v, err
}

// Clip is frames that are yet to be decoded.
type Clip interface {
	Len() int
	// Each calls use once for each different frame, with the places that it has in the clip.
	Each(use func(f Frame, places []int) error) error
	Close()
}

// Frame is a decoded frame whose pixels are converted only when asked for, and in part.
type Frame struct {
	Encoded
	// Form is that of the stored pixels, and Orientation says how to turn those upright, as EXIF's does.
	Form        Form
	Orientation int
}

// OpenClip starts to decode a sample's clip. It may add and remove the sample's other fields.
type OpenClip func(ctx context.Context, c *op.Chunk, it *op.Item) (Clip, error)

// DecodeClip gives a kernel to a step that decodes a clip into a field, so that the image steps after it can join.
func DecodeClip(step *op.Step, field string, open OpenClip) {
	p := &part{Edit: Edit{Decodes: true, Note: "region"}, id: step.ID, field: field, openClip: open}
	step.Kernel, step.Fuser, step.Impl = run{p}, fuser{}, p
}

// InClip reports whether the image is one of a clip's frames.
func (d *Draft) InClip() bool { return d.inClip }

// frames runs steps on each frame of a clip, or each image of a batch, with the same random numbers.
//
// The first takes the sample's targets with it. The others see a stand-in for the sample, with the boxes as they
// were, so that a step which looks at those decides alike.
type frames struct {
	run
	draft   *Draft
	item    *op.Item
	lead    []int // the dimensions before an image's own
	before  []record.Field
	standIn op.Item
	out     record.Value
}

func (r run) frames(d *Draft, lead []int) *frames {
	f := &frames{run: r, draft: d, item: d.item, lead: lead}
	f.before = []record.Field{{Name: r[0].field}}
	for _, field := range d.item.Fields {
		if field.Value.Role == record.Boxes && !r[0].batched {
			f.before = append(f.before, record.Field{Name: field.Name, Value: field.Value.Clone().Share()})
		}
	}
	return f
}

// edit puts the result for one image at each of the places. Start gives the draft that image.
func (f *frames) edit(places []int, start func(d *Draft) error) error {
	d, it, first := f.draft, f.item, f.out.Data == nil
	if !first {
		f.standIn.Seed, f.standIn.Fields = it.Seed, append(f.standIn.Fields[:0], f.before...)
		it = &f.standIn
	}
	d.sample = sample{ctx: d.ctx, chunk: d.chunk, item: it, part: f.run[0], follow: true, inClip: true}
	defer func() { d.item = f.item }()
	if err := start(d); err != nil {
		return err
	}
	if err := f.apply(d); err != nil {
		return err
	}
	shape := record.Dims(slices.Concat(f.lead, d.form.Shape().Slice())...)
	if first {
		f.out = d.output(f.run[0].field, d.form, shape)
	}
	count := record.Dims(f.lead...).Len()
	dst := nth(f.out.Data, places[0], count)
	if err := d.render(dst, d.form.Planar()); err != nil {
		return err
	}
	for _, place := range places[1:] {
		copy(nth(f.out.Data, place, count), dst)
	}
	d.part = f.run[0] // An error before the next frame is the decoder's.
	return nil
}

// editFrames edits a tensor of images, whose first n dimensions count them.
func (r run) editFrames(d *Draft, all record.Value, n int) error {
	dims := all.Shape.Slice()
	count := record.Dims(dims[:n]...).Len()
	if count == 0 {
		return notAnImage(r[0].field, all.Type(), ", or a clip of at least one frame")
	}
	f := r.frames(d, dims[:n])
	one := all
	one.Shape = record.Dims(dims[n:]...)
	for i := range count {
		one.Data = nth(all.Data, i, count)
		if err := f.edit([]int{i}, func(d *Draft) error { return d.open(one) }); err != nil {
			return err
		}
	}
	d.set(r[0].field, f.out)
	return nil
}

// decodeClip edits each frame as soon as it is decoded, while its planes are in the processor's cache.
func (r run) decodeClip(d *Draft) error {
	clip, err := r[0].openClip(d.ctx, d.chunk, d.item)
	if err != nil {
		return err
	}
	defer clip.Close()
	d.item.Set(r[0].field, record.Value{})
	f := r.frames(d, []int{clip.Len()})
	var form Form
	err = clip.Each(func(frame Frame, places []int) error {
		if form != (Form{}) && frame.Form != form {
			return fmt.Errorf("the frames change in size, from %d x %d to %d x %d; encode the file at one size",
				form.Width, form.Height, frame.Form.Width, frame.Form.Height)
		}
		form = frame.Form
		return f.edit(places, func(d *Draft) error {
			d.Load(frame.Encoded, frame.Form, 0)
			return d.turnUpright(frame.Orientation)
		})
	})
	if err == nil {
		d.set(r[0].field, f.out)
	}
	return err
}
