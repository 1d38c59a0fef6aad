package image

import (
	"math"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/portable"
)

var (
	interpolationParam = op.Param{
		Name: "interpolation", Type: op.String, Default: "bilinear", Choices: []string{"nearest", "bilinear", "bicubic"},
		Doc: "How pixels are mixed. A mask always gets the nearest one.",
	}
	anyInterpolationParam = op.Param{
		Name: "interpolation", Type: op.String, Default: "bilinear", Choices: []string{"nearest", "bilinear", "bicubic", "random"},
		Doc: "How pixels are mixed. random picks bilinear or bicubic for each image. A mask always gets the nearest pixel.",
	}
	antialiasParam = op.Param{Name: "antialias", Type: op.Bool, Default: true, Doc: "Average all the pixels that a smaller image's pixel covers. Pillow always does."}
)

// resizer scales images as a step's parameters say.
type resizer struct {
	filters []pixel.Filter // one is picked for each image
	pillow  bool
}

func resizerOf(p op.Params) resizer {
	r := resizer{picture.FiltersNamed(p.String("interpolation")), p.Bool("pillow")}
	aliased := !r.pillow && !p.Bool("antialias")
	for i, filter := range r.filters {
		switch {
		case filter == pixel.Bilinear && r.pillow:
			r.filters[i] = pixel.ExactBilinear
		case filter == pixel.Bilinear && aliased:
			r.filters[i] = pixel.AliasedBilinear
		case filter == pixel.Bicubic && aliased:
			r.filters[i] = pixel.AliasedBicubic
		}
	}
	return r
}

func (r resizer) resize(d *picture.Draft, width, height int) error {
	if r.pillow {
		if err := picture.CheckPillow(d.Form()); err != nil {
			return err
		}
	}
	return d.Resize(width, height, r.filters[d.Rand().Below(len(r.filters))])
}

func resize() op.Operator {
	return operator(op.Spec{
		Name: "image.resize",
		Doc:  "Scales the image. One number sets the shorter side and keeps the aspect ratio.",
		Params: []op.Param{
			sizeParam("The shorter side, or height and width."), interpolationParam,
			{Name: "max_size", Type: op.Int, Min: new(1.0), Max: new(float64(maxSide)), Doc: "With one number as size, a limit on the longer side."},
			antialiasParam, picture.PillowParam,
		},
		Traits: op.Traits{Deterministic: true, Cost: 0.4},
	}, func(p op.Params) (picture.Edit, error) {
		size, err := sizeOf(p)
		shorter, limit, resizer := len(p.Ints("size")) == 1, p.Int("max_size"), resizerOf(p)
		if err == nil && limit != 0 && (!shorter || limit <= size.width) {
			err = op.BadParam("max_size", "needs a size of one number, and must be greater than it")
		}
		out := func(in picture.Form) (picture.Form, error) {
			if shorter {
				return scaleShorter(in, size.width, limit), nil
			}
			return size.out(in)
		}
		return picture.Edit{Geometric: true, Drafting: op.EndsDraft, Out: out, Apply: func(d *picture.Draft) error {
			to, _ := out(d.Form())
			return resizer.resize(d, to.Width, to.Height)
		}}, err
	})
}

// scaleShorter gives f's shorter side the length short, or less if the longer side would pass limit.
func scaleShorter(f picture.Form, short, limit int) picture.Form {
	if f.Width == record.AnyDim || f.Height == record.AnyDim {
		f.Width, f.Height = record.AnyDim, record.AnyDim
		return f
	}
	long := short * max(f.Width, f.Height) / min(f.Width, f.Height)
	if limit != 0 && long > limit {
		short, long = max(limit*short/long, 1), limit
	}
	if f.Width <= f.Height {
		f.Width, f.Height = short, long
	} else {
		f.Width, f.Height = long, short
	}
	return f
}

func randomResizedCrop() op.Operator {
	return operator(op.Spec{
		Name: "image.random_resized_crop",
		Doc:  "Crops a random part of the image, and scales it to a fixed size.",
		Params: []op.Param{
			sizeParam(squareDoc),
			{Name: "scale", Type: op.Floats, Default: []float64{0.08, 1}, Min: new(0.0), Doc: "The least and greatest share of the area to keep."},
			{Name: "ratio", Type: op.Floats, Default: []float64{3.0 / 4, 4.0 / 3}, Min: new(1e-6), Max: new(1e6), Doc: "The least and greatest width / height of the part."},
			anyInterpolationParam, antialiasParam, picture.PillowParam,
		},
		Traits: op.Traits{Cost: 0.2},
	}, func(p op.Params) (edit picture.Edit, err error) {
		size, err := sizeOf(p)
		if err != nil {
			return edit, err
		}
		var c areaCrop
		if c.scale, err = rangeOf(p, "scale"); err != nil {
			return edit, err
		}
		if c.ratio, err = rangeOf(p, "ratio"); err != nil {
			return edit, err
		}
		c.logRatio = interval{portable.Log(c.ratio.low), portable.Log(c.ratio.high)}
		resizer := resizerOf(p)
		return picture.Edit{Geometric: true, Crops: true, Drafting: op.EndsDraft, Out: size.out, Apply: func(d *picture.Draft) error {
			if err := d.Crop(c.draw(d.Rand(), d.Form().Width, d.Form().Height)); err != nil {
				return err
			}
			return resizer.resize(d, size.width, size.height)
		}}, nil
	})
}

// areaCrop is the distribution of torchvision's RandomResizedCrop.
type areaCrop struct{ scale, ratio, logRatio interval }

func (c areaCrop) draw(rng *op.Rand, width, height int) picture.Rect {
	const attempts = 10
	fullWidth, fullHeight := float64(width), float64(height)
	for range attempts {
		area := fullWidth * fullHeight * c.scale.draw(rng)
		ratio := portable.Exp(c.logRatio.draw(rng))
		w, h := math.RoundToEven(math.Sqrt(area*ratio)), math.RoundToEven(math.Sqrt(area/ratio))
		if w > 0 && w <= fullWidth && h > 0 && h <= fullHeight {
			return place(rng, int(w), int(h), width, height)
		}
	}
	w, h := width, height
	if ratio := fullWidth / fullHeight; ratio < c.ratio.low {
		h = max(int(math.RoundToEven(fullWidth/c.ratio.low)), 1)
	} else if ratio > c.ratio.high {
		w = max(int(math.RoundToEven(fullHeight*c.ratio.high)), 1)
	}
	return picture.Rect{X: (width - w) / 2, Y: (height - h) / 2, Width: w, Height: h}
}
