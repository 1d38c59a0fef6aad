package image

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
)

func anySize(f picture.Form) (picture.Form, error) {
	return extent{record.AnyDim, record.AnyDim}.out(f)
}

func randomZoomOut() op.Operator {
	return operator(op.Spec{
		Name: "image.random_zoom_out",
		Doc:  "Puts some of the images at a random place on a larger canvas.",
		Params: []op.Param{
			fillParam,
			{Name: "side_range", Type: op.Floats, Default: []float64{1, 4}, Min: new(1.0), Max: new(100.0), Doc: "The least and greatest side of the canvas, as a multiple of the image's."},
			chanceParam("The probability of zooming out."),
		},
		Traits: op.Traits{Cost: 0.3},
	}, func(p op.Params) (picture.Edit, error) {
		sides, err := rangeOf(p, "side_range")
		chance, fill := p.Float("p"), p.Floats("fill")
		return picture.Edit{Geometric: true, Out: anySize, Apply: func(d *picture.Draft) error {
			rng, f := d.Rand(), d.Form()
			if !rng.Chance(chance) {
				return nil
			}
			zoom := sides.draw(rng)
			moreX, moreY := scale(f.Width, zoom)-f.Width, scale(f.Height, zoom)-f.Height
			left, top := rng.Below(moreX), rng.Below(moreY)
			return d.Pad(picture.Padding{Left: left, Top: top, Right: moreX - left, Bottom: moreY - top, Fill: fill})
		}}, err
	})
}

func scale(n int, by float64) int { return int(float64(n) * by) }

func randomIoUCrop() op.Operator {
	return refine(operator(op.Spec{
		Name: "image.random_iou_crop",
		Doc: "Crops a random part that overlaps a box enough, as SSD does. " +
			"Boxes whose centre is outside it become empty, for image.sanitize_boxes to remove.",
		Params: []op.Param{
			{Name: "min_scale", Type: op.Float, Default: 0.3, Min: new(0.0), Max: new(1.0), Doc: "The least share of each side to keep."},
			{Name: "max_scale", Type: op.Float, Default: 1.0, Min: new(0.0), Max: new(1.0), Doc: "The greatest share of each side to keep."},
			{Name: "min_aspect_ratio", Type: op.Float, Default: 0.5, Min: new(0.0), Doc: "The least width / height of the part."},
			{Name: "max_aspect_ratio", Type: op.Float, Default: 2.0, Min: new(0.0), Doc: "The greatest width / height of the part."},
			{
				Name: "sampler_options", Type: op.Floats, Default: []float64{0, 0.1, 0.3, 0.5, 0.7, 0.9, 1}, Min: new(0.0),
				Doc: "The overlaps to draw the required one from. 1 leaves the image whole.",
			},
			{Name: "trials", Type: op.Int, Default: 40, Min: new(1.0), Max: new(1e4), Doc: "Parts to try before drawing another overlap."},
		},
		Traits: op.Traits{Cost: 0.03},
	}, func(p op.Params) (picture.Edit, error) {
		c := overlapCrop{
			sides:    interval{p.Float("min_scale"), p.Float("max_scale")},
			ratio:    interval{p.Float("min_aspect_ratio"), p.Float("max_aspect_ratio")},
			overlaps: p.Floats("sampler_options"), trials: p.Int("trials"),
		}
		edit := picture.Edit{Geometric: true, Crops: true, Drafting: op.KeepsDraft, Out: anySize, Apply: c.apply}
		switch {
		case c.sides.low > c.sides.high:
			return edit, op.BadParam("min_scale", "must not be greater than max_scale")
		case c.ratio.low > c.ratio.high:
			return edit, op.BadParam("min_aspect_ratio", "must not be greater than max_aspect_ratio")
		case len(c.overlaps) == 0:
			return edit, op.BadParam("sampler_options", "must not be empty")
		}
		return edit, nil
	}), needBoxes)
}

type overlapCrop struct {
	sides, ratio interval
	overlaps     []float64
	trials       int
}

func (c overlapCrop) apply(d *picture.Draft) error {
	field, boxes, err := boxesOf(d.Item())
	if err != nil {
		return err
	}
	r, found := c.draw(d.Rand(), boxes, d.Form().Width, d.Form().Height)
	if !found {
		return nil
	}
	if err := d.Crop(r); err != nil {
		return err
	}
	for i, b := range boxes {
		if !b.centeredIn(boxOf(r)) {
			clear(row(field, i)) // Crop has made it the sample's own.
		}
	}
	return nil
}

func (c overlapCrop) draw(rng *op.Rand, boxes []box, width, height int) (r picture.Rect, found bool) {
	const rounds = 200 // torchvision goes on for ever, where no option is 1 and no part will do.
	for range rounds {
		overlap := c.overlaps[rng.Below(len(c.overlaps))]
		if overlap >= 1 || len(boxes) == 0 {
			break
		}
		for range c.trials {
			r.Width, r.Height = scale(width, c.sides.draw(rng)), scale(height, c.sides.draw(rng))
			if ratio := float64(r.Width) / float64(r.Height); r.Width == 0 || r.Height == 0 || ratio < c.ratio.low || ratio > c.ratio.high {
				continue
			}
			r.X, r.Y = rng.Below(width-r.Width), rng.Below(height-r.Height)
			for _, b := range boxes {
				if part := boxOf(r); b.centeredIn(part) && b.overlap(part) >= overlap {
					return r, true
				}
			}
		}
	}
	return r, false
}
