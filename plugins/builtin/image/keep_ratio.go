package image

import (
	"math"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/portable"
)

func resizeKeepRatio() op.Operator {
	chance := func(name, doc string) op.Param {
		return op.Param{Name: name, Type: op.Float, Default: 0.0, Min: new(0.0), Max: new(1.0), Doc: doc}
	}
	factors := func(name string, low, high float64, doc string) op.Param {
		return op.Param{Name: name, Type: op.Floats, Default: []float64{low, high}, Min: new(1e-3), Max: new(1e3), Doc: doc}
	}
	return refine(operator(op.Spec{
		Name: "image.resize_keep_ratio",
		Doc:  "Scales the image to cover a size or to fit inside it, as timm's ResizeKeepRatio does.",
		Params: []op.Param{
			sizeParam(squareDoc),
			{Name: "longest", Type: op.Float, Default: 0.0, Min: new(0.0), Max: new(1.0), Doc: "0 covers the size, and 1 fits inside it."},
			anyInterpolationParam,
			chance("random_scale_prob", "The probability that both sides are scaled by a further factor."),
			factors("random_scale_range", 0.85, 1.05, "The range of that factor."),
			{Name: "random_scale_area", Type: op.Bool, Default: false, Doc: "The factor is the share of the area that a crop of the size will show."},
			chance("random_aspect_prob", "The probability that width / height changes by a factor."),
			factors("random_aspect_range", 0.9, 1.11, "The range of that factor."),
			antialiasParam, picture.PillowParam,
		},
		Traits: op.Traits{Cost: 0.4},
	}, func(p op.Params) (edit picture.Edit, err error) {
		k := ratioKeeper{
			longest: p.Float("longest"), scaleChance: p.Float("random_scale_prob"),
			aspectChance: p.Float("random_aspect_prob"), ofArea: p.Bool("random_scale_area"),
		}
		if k.size, err = sizeOf(p); err != nil {
			return edit, err
		}
		if k.scale, err = rangeOf(p, "random_scale_range"); err != nil {
			return edit, err
		}
		k.aspect, err = rangeOf(p, "random_aspect_range")
		resizer := resizerOf(p)
		return picture.Edit{Geometric: true, Drafting: op.EndsDraft, Out: extent{record.AnyDim, record.AnyDim}.out, Apply: func(d *picture.Draft) error {
			to := k.draw(d.Rand(), float64(d.Form().Width), float64(d.Form().Height))
			return resizer.resize(d, to.width, to.height)
		}}, err
	}), func(cfg op.Config, step *op.Step) error {
		p := cfg.Params
		step.Deterministic = p.Float("random_scale_prob") == 0 && p.Float("random_aspect_prob") == 0 && p.String("interpolation") != "random"
		return nil
	})
}

type ratioKeeper struct {
	size                               extent
	longest, scaleChance, aspectChance float64
	scale, aspect                      interval
	ofArea                             bool
}

func (k ratioKeeper) draw(rng *op.Rand, width, height float64) extent {
	across, down := width/float64(k.size.width), height/float64(k.size.height)
	shrink := float64(max(across, down)*k.longest) + float64(min(across, down)*(1-k.longest))
	scale, stretch := 1.0, 1.0
	if rng.Chance(k.scaleChance) {
		if scale = k.scale.draw(rng); k.ofArea {
			scale = 1 / math.Sqrt(scale)
		}
	}
	if rng.Chance(k.aspectChance) {
		stretch = math.Sqrt(portable.Exp(rng.Uniform(portable.Log(k.aspect.low), portable.Log(k.aspect.high))))
	}
	side := func(length float64) int { return max(int(math.RoundToEven(length/shrink)), 1) }
	return extent{side(width * (scale * stretch)), side(height * (scale / stretch))}
}
