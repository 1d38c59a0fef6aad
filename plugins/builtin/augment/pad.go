package augment

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
)

var padSpec = op.Spec{
	Name: "image.pad", Kind: op.Map, Reads: anyImage, Writes: anyImage,
	Doc: "Adds a border. Boxes and keypoints move with the image, and masks get the same border, of zeros where it is constant.",
	Params: []op.Param{
		{
			Name: "padding", Type: op.Ints, Required: true, Min: new(-1e6), Max: new(1e6),
			Doc: "The border in pixels: one number, [left and right, top and bottom], or [left, top, right, bottom]. A negative number cuts that side off.",
		},
		{Name: "fill", Type: op.Floats, Default: 0.0, Doc: "The value of a constant border, or one value per channel."},
		{
			Name: "padding_mode", Type: op.String, Default: "constant", Choices: picture.PadModes,
			Doc: "What the border shows: the fill, the outermost pixels, or a mirror image without (reflect) or with (symmetric) those pixels.",
		},
	},
	Traits: op.Traits{Deterministic: true, Cost: 0.07},
}

func bindPad(cfg op.Config) (*op.Step, error) {
	p, err := picture.PaddingParams(cfg.Params)
	if err != nil {
		return nil, err
	}
	out := func(f picture.Form) (_ picture.Form, err error) {
		if f.Width, err = padded(f.Width, p.Left+p.Right); err == nil {
			f.Height, err = padded(f.Height, p.Top+p.Bottom)
		}
		return f, err
	}
	return picture.Bind(padSpec, cfg, picture.Edit{Geometric: true, Out: out, Apply: func(d *picture.Draft) error { return d.Pad(p) }})
}

func padded(size, border int) (int, error) {
	if size == record.AnyDim {
		return size, nil
	}
	if size+border < 1 {
		return 0, fmt.Errorf("the padding cuts %d pixels off a side of %d, which leaves none", -border, size)
	}
	return size + border, nil
}
