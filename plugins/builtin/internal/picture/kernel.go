package picture

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/targets"
)

type fuser struct{}

// Fuse takes the leading steps that edit the same field.
func (fuser) Fuse(steps []*op.Step) (op.Fused, int) {
	var r run
	for _, step := range steps {
		p, ok := step.Impl.(*part)
		if !ok || len(r) > 0 && (p.field != r[0].field || p.Decodes || p.asksAhead() || r[0].mask) {
			break
		}
		r = append(r, p)
	}
	notes := map[string]string{}
	for i, p := range r {
		if p.Note != "" && slices.ContainsFunc(r[i+1:], func(later *part) bool { return later.Crops }) {
			notes[p.id] = p.Note
		}
		if p.Decodes && p.drafted {
			notes[p.id] = "draft"
		}
	}
	return op.Fused{Kernel: r, Notes: notes}, len(r)
}

// run is the kernel of consecutive steps.
type run []*part

var drafts = sync.Pool{New: func() any { return new(Draft) }}

func (r run) Run(ctx context.Context, c *op.Chunk) error {
	d := drafts.Get().(*Draft)
	if r[0].asksAhead() {
		if err := d.askAhead(ctx, c, r[0]); err != nil {
			return err
		}
	}
	for it := range c.Live() {
		d.whole = it
		d.sample = sample{ctx: ctx, chunk: c, item: it, part: r[0], follow: true}
		if err := r.edit(d); err != nil {
			it.Fail(d.part.id, err)
		}
	}
	d.sample, d.whole = sample{}, nil
	clear(d.answers)
	clear(d.loans)
	d.loans = d.loans[:0]
	drafts.Put(d)
	return nil
}

// edit runs the steps on one item. If it fails, d.part is the step at fault.
func (r run) edit(d *Draft) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case noRoom:
			err = cause.error
		default:
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	if r[0].openClip != nil {
		return r.decodeClip(d)
	}
	field := r[0].field
	v, err := Need(d.item, field)
	if err != nil {
		return err
	}
	if v.Role != record.Mask && !r[0].Decodes {
		rank := v.Shape.Rank()
		if r[0].batched && (v.Kind != record.Tensor || rank < imageRank) {
			return fmt.Errorf("field %q is %s, but after batch the step needs one tensor of images; move it before batch", field, v.Type())
		}
		if n := leadingDims(rank, r[0].batched); n > 0 {
			return r.editFrames(d, *v, n)
		}
	}
	if err := d.open(*v); err != nil {
		return err
	}
	if err := r.apply(d); err != nil || d.maskOnly() {
		return err
	}
	out, err := d.finish(func(f Form) []byte { return d.output(field, f, f.Shape()).Data })
	if err != nil {
		return err
	}
	d.set(field, out)
	if out.Role == record.Mask {
		return Adopt(d.chunk, d.item, field, nil)
	}
	return nil
}

// set replaces the image, which keeps its marks.
func (d *Draft) set(field string, image record.Value) {
	v := d.item.Get(field)
	image.Marks = v.Marks
	*v = image
}

// markMove records what a geometric step leaves behind. It does so whatever the step has drawn, so that
// a pipeline is refused at its first batch.
func (d *Draft) markMove() {
	own := d.item.Get(d.part.field)
	own.Marks &^= targets.LeftBehind
	if d.form.Role == record.Mask {
		return
	}
	if d.part.field != "image" { // The user moves it as an image, even if its name is that of a mask.
		own.Marks |= targets.Stays
	}
	targets.Leave(&d.item.Sample, d.part.field, true)
}

func (r run) apply(d *Draft) error {
	for _, p := range r {
		if p.openClip != nil {
			continue
		}
		d.part, d.rand = p, op.NewRand(d.item.Seed, p.salt)
		if d.form.Role == record.Mask && !p.Geometric {
			return fmt.Errorf("field %q is a mask, but the step needs an image", p.field)
		}
		if err := p.Apply(d); err != nil {
			// One by one, a damaged file would have failed before it got this far.
			if d.encoded != nil {
				if _, earlier := d.readRegion(Rect{Width: 1, Height: 1}); earlier != nil {
					return earlier
				}
			}
			return err
		}
		if p.Geometric && !p.Decodes {
			d.markMove()
		}
		if p.round != 0 {
			d.round(p.round)
		}
	}
	return nil
}

// nth returns number i of n equal parts of data.
func nth(data []byte, i, n int) []byte {
	size := len(data) / n
	return data[i*size:][:size]
}
