package image

import (
	"fmt"
	"math"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
)

// centerCrop does not declare Crops, since its border is not the input's own pixels.
func centerCrop() op.Operator {
	return operator(op.Spec{
		Name:   "image.center_crop",
		Doc:    "Keeps the middle of the image. A smaller image is padded, by default with zeros.",
		Params: []op.Param{sizeParam(squareDoc), fillParam, paddingModeParam},
		Traits: op.Traits{Deterministic: true, Cost: 0.02},
	}, func(p op.Params) (picture.Edit, error) {
		size, err := sizeOf(p)
		border := picture.Padding{Mode: p.String("padding_mode"), Fill: p.Floats("fill")}
		return picture.Edit{Geometric: true, Crops: true, Drafting: op.KeepsDraft, Out: size.out, Apply: func(d *picture.Draft) error {
			x, y := centered(d.Form().Width, size.width), centered(d.Form().Height, size.height)
			return d.PadCrop(border, picture.Rect{X: x, Y: y, Width: size.width, Height: size.height})
		}}, err
	})
}

// centered is where a stretch of length want starts in one of length have, rounded as in torchvision.
func centered(have, want int) int {
	if have < want {
		return (have - want) / 2
	}
	return int(math.RoundToEven(float64(have-want) / 2))
}

func randomCrop() op.Operator {
	return refine(operator(op.Spec{
		Name: "image.random_crop",
		Doc:  "Keeps a part of a fixed size, at a random place.",
		Params: []op.Param{
			sizeParam(squareDoc),
			{
				Name: "padding", Type: op.Ints, Min: new(0.0), Max: new(float64(maxSide)),
				Doc: "A border to add first: one number, two (left and right, top and bottom) or four (left, top, right, bottom).",
			},
			{Name: "pad_if_needed", Type: op.Bool, Default: false, Doc: "Pad an image that is too small, which otherwise is an error."},
			fillParam,
			paddingModeParam,
		},
		Traits: op.Traits{Cost: 0.02},
	}, func(p op.Params) (edit picture.Edit, err error) {
		c := fixedCrop{grow: p.Bool("pad_if_needed")}
		if c.size, err = sizeOf(p); err == nil {
			c.border, err = picture.PaddingParams(p)
		}
		return picture.Edit{Geometric: true, Crops: true, Drafting: op.KeepsDraft, Out: c.size.out, Apply: c.apply}, err
	}), func(cfg op.Config, step *op.Step) error {
		step.Crops = !cfg.Params.Has("padding") && !cfg.Params.Bool("pad_if_needed")
		return nil
	})
}

type fixedCrop struct {
	size   extent
	border picture.Padding
	grow   bool
}

func (c fixedCrop) apply(d *picture.Draft) error {
	b := c.border
	width, height := d.Form().Width+b.Left+b.Right, d.Form().Height+b.Top+b.Bottom
	lackX, lackY := max(c.size.width-width, 0), max(c.size.height-height, 0)
	if lackX+lackY > 0 && !c.grow {
		return fmt.Errorf("the image is %d high and %d wide, too small for a crop of %d by %d; resize it first or set pad_if_needed",
			height, width, c.size.height, c.size.width)
	}
	b.Left, b.Top = b.Left+lackX, b.Top+lackY // Both sides get all that is lacking.
	return d.PadCrop(b, place(d.Rand(), c.size.width, c.size.height, width+2*lackX, height+2*lackY))
}

func randomCropOrPad() op.Operator {
	return operator(op.Spec{
		Name:   "image.random_crop_or_pad",
		Doc:    "Crops each side that is too long and pads each that is too short, at a random place, as timm's RandomCropOrPad does.",
		Params: []op.Param{sizeParam(squareDoc), fillParam, paddingModeParam},
		Traits: op.Traits{Cost: 0.02},
	}, func(p op.Params) (picture.Edit, error) {
		size, err := sizeOf(p)
		border := picture.Padding{Mode: p.String("padding_mode"), Fill: p.Floats("fill")}
		return picture.Edit{Geometric: true, Crops: true, Drafting: op.KeepsDraft, Out: size.out, Apply: func(d *picture.Draft) error {
			start := func(spare int) int { return min(spare, 0) + d.Rand().Below(max(spare, -spare)+1) }
			x, y := start(d.Form().Width-size.width), start(d.Form().Height-size.height)
			return d.PadCrop(border, picture.Rect{X: x, Y: y, Width: size.width, Height: size.height})
		}}, err
	})
}

// place puts a rectangle of w by h at a random place in one of width by height.
func place(rng *op.Rand, w, h, width, height int) picture.Rect {
	y := rng.Below(height - h + 1)
	return picture.Rect{X: rng.Below(width - w + 1), Y: y, Width: w, Height: h}
}

func randomFlip() op.Operator {
	return operator(op.Spec{
		Name: "image.random_flip",
		Doc:  "Mirrors some of the images.",
		Params: []op.Param{
			chanceParam("The probability of a flip."),
			{Name: "direction", Type: op.String, Default: "horizontal", Choices: []string{"horizontal", "vertical"}, Doc: "horizontal swaps left and right."},
		},
		Traits: op.Traits{Cost: 0.03},
	}, func(p op.Params) (picture.Edit, error) {
		chance, vertical := p.Float("p"), p.String("direction") == "vertical"
		return picture.Edit{Geometric: true, Drafting: op.KeepsDraft, Apply: func(d *picture.Draft) error {
			if !d.Rand().Chance(chance) {
				return nil
			}
			return d.Flip(!vertical, vertical)
		}}, nil
	})
}
