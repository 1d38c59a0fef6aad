package augment

import (
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/portable"
)

const followDoc = " Masks, boxes and keypoints move with the image."

var (
	degreesParam = op.Param{
		Name: "degrees", Type: op.Floats, Required: true, Min: new(-1e5), Max: new(1e5),
		Doc: "The range of the angle: [low, high], or x for [-x, x].",
	}
	centerParam = op.Param{
		Name: "center", Type: op.Floats, Min: new(-1e6), Max: new(1e6),
		Doc: "The point that stays in place, as [x, y] from the top left corner. By default the middle.",
	}
	warpFillParam = op.Param{Name: "fill", Type: op.Floats, Default: 0.0, Doc: "The value outside the image, or one value per channel. A mask gets 0."}
)

func interpolationParam(byDefault string) op.Param {
	return op.Param{
		Name: "interpolation", Type: op.String, Default: byDefault, Choices: []string{"nearest", "bilinear", "bicubic"},
		Doc: "How the moved image is sampled. bicubic needs pillow.",
	}
}

// samplingOf returns a warp that lacks only its matrix.
func samplingOf(p op.Params) (pixel.Warp, error) {
	w := pixel.Warp{Filter: picture.Filters[p.String("interpolation")], Pillow: p.Bool("pillow"), Fill: p.Floats("fill")}
	if w.Filter == pixel.Bicubic && !w.Pillow {
		return w, op.BadParam("interpolation", "can be bicubic only with `pillow: true`, since torchvision has no bicubic warp for tensors")
	}
	return w, nil
}

// warper draws the warp of an image of the given size, and returns the new size. It reports false to leave
// the image as it is.
type warper func(rng *op.Rand, width, height int) (m pixel.Matrix, newWidth, newHeight int, ok bool)

func bindWarp(spec op.Spec, cfg op.Config, draw warper) (*op.Step, error) {
	sampling, err := samplingOf(cfg.Params)
	if err != nil {
		return nil, err
	}
	if cfg.Params.Has("center") && len(cfg.Params.Floats("center")) != 2 {
		return nil, op.BadParam("center", "must be two numbers, x and y")
	}
	expand := cfg.Params.Bool("expand")
	out := func(f picture.Form) (picture.Form, error) {
		if expand {
			f.Width, f.Height = record.AnyDim, record.AnyDim
		}
		if err := picture.CheckFill("fill", sampling.Fill, f); err != nil || !sampling.Pillow {
			return f, err
		}
		return f, picture.CheckPillow(f)
	}
	return bindImage(spec, cfg, picture.Edit{Geometric: true, Out: out, Apply: func(d *picture.Draft) error {
		// A wrong image fails whatever is drawn.
		if _, err := out(d.Form()); err != nil {
			return err
		}
		m, width, height, ok := draw(d.Rand(), d.Form().Width, d.Form().Height)
		if !ok {
			return nil
		}
		w := sampling
		w.Matrix = m
		return d.Warp(w, width, height)
	}})
}

// angles reads the range [low, high], or x for [-x, x].
func angles(name string, v []float64) (interval, error) {
	switch {
	case len(v) == 1 && v[0] >= 0:
		return interval{-v[0], v[0]}, nil
	case len(v) == 2 && v[0] <= v[1]:
		return interval{v[0], v[1]}, nil
	}
	return interval{}, op.BadParam(name, "must be one number that is not negative, or a range in rising order, not %v", v)
}

var randomRotationSpec = op.Spec{
	Name: "image.random_rotation", Kind: op.Map, Reads: anyImage, Writes: anyImage,
	Doc: "Turns the image anticlockwise by a random angle." + followDoc,
	Params: []op.Param{
		degreesParam, interpolationParam("nearest"),
		{Name: "expand", Type: op.Bool, Default: false, Doc: "Make the result large enough for the whole image, if that turns about its middle."},
		centerParam, warpFillParam, picture.PillowParam,
	},
	Traits: op.Traits{Cost: 0.8},
}

func bindRandomRotation(cfg op.Config) (*op.Step, error) {
	degrees, err := angles("degrees", cfg.Params.Floats("degrees"))
	if err != nil {
		return nil, err
	}
	center, expand := cfg.Params.Floats("center"), cfg.Params.Bool("expand")
	return bindWarp(randomRotationSpec, cfg, func(rng *op.Rand, width, height int) (pixel.Matrix, int, int, bool) {
		m, width, height := pixel.Rotation(degrees.draw(rng), width, height, center, expand)
		return m, width, height, true
	})
}

var randomAffineSpec = op.Spec{
	Name: "image.random_affine", Kind: op.Map, Reads: anyImage, Writes: anyImage,
	Doc: "Shears, scales, turns clockwise and shifts the image by random amounts, and keeps its size." + followDoc,
	Params: []op.Param{
		degreesParam,
		{Name: "translate", Type: op.Floats, Min: new(0.0), Max: new(1.0), Doc: "The largest shift either way, as shares of [width, height]."},
		{Name: "scale", Type: op.Floats, Min: new(1e-3), Max: new(1e3), Doc: "The range of the factor on the size."},
		{
			Name: "shear", Type: op.Floats, Min: new(-180.0), Max: new(180.0),
			Doc: "The range of the shear along x in degrees: [low, high], or x for [-x, x]. Two more numbers are the range along y.",
		},
		interpolationParam("nearest"), warpFillParam, centerParam, picture.PillowParam,
	},
	Traits: op.Traits{Cost: 0.8},
}

// affineRanges is the distribution of torchvision's RandomAffine.
type affineRanges struct {
	degrees, scale, shearX, shearY interval
	shift                          [2]float64
	center                         []float64
}

func bindRandomAffine(cfg op.Config) (*op.Step, error) {
	p := cfg.Params
	a := affineRanges{scale: interval{1, 1}, center: p.Floats("center")}
	var err error
	a.degrees, err = angles("degrees", p.Floats("degrees"))
	if err == nil && p.Has("scale") {
		a.scale, err = intervalParam(p, "scale")
	}
	shear := p.Floats("shear")
	if err == nil && len(shear) == 4 {
		a.shearY, err = angles("shear", shear[2:])
		shear = shear[:2]
	}
	if err == nil && p.Has("shear") {
		a.shearX, err = angles("shear", shear)
	}
	if err == nil && p.Has("translate") && len(p.Floats("translate")) != 2 {
		err = op.BadParam("translate", "must be two numbers, for the width and the height")
	}
	if err != nil {
		return nil, err
	}
	copy(a.shift[:], p.Floats("translate"))
	return bindWarp(randomAffineSpec, cfg, a.draw)
}

func (a affineRanges) draw(rng *op.Rand, width, height int) (pixel.Matrix, int, int, bool) {
	const radian = math.Pi / 180
	shift := func(limit float64) float64 { return math.RoundToEven(rng.Uniform(-limit, limit)) }
	angle := float64(a.degrees.draw(rng) * radian)
	dx, dy := shift(float64(a.shift[0]*float64(width))), shift(float64(a.shift[1]*float64(height)))
	scale, shearX, shearY := a.scale.draw(rng), float64(a.shearX.draw(rng)*radian), float64(a.shearY.draw(rng)*radian)

	sin, cos := portable.Sincos(angle)
	sinX, cosX := portable.Sincos(shearX)
	_, cosY := portable.Sincos(shearY)
	// These are where a step along x and a step along y go. Their determinant is 1, which makes the inverse simple.
	xy, xx := portable.Sincos(angle - shearY)
	xx, xy = xx/cosY, xy/cosY
	yx, yy := -float64(xx*(sinX/cosX))-sin, cos-float64(xy*(sinX/cosX))

	x, y := float64(width)/2, float64(height)/2
	if len(a.center) == 2 {
		x, y = a.center[0], a.center[1]
	}
	return pixel.Affine(yy/scale, -yx/scale, 0, -xy/scale, xx/scale, 0).Pinned(x+dx, y+dy, x, y), width, height, true
}

var randomPerspectiveSpec = op.Spec{
	Name: "image.random_perspective", Kind: op.Map, Reads: anyImage, Writes: anyImage,
	Doc: "Moves the four corners of some images inwards by random amounts, as if seen at an angle." + followDoc,
	Params: []op.Param{
		{Name: "distortion_scale", Type: op.Float, Default: 0.5, Min: new(0.0), Max: new(1.0), Doc: "How far a corner may move, as a share of the way to the middle."},
		chanceParam(0.5, "The probability that an image is changed."),
		interpolationParam("bilinear"), warpFillParam, picture.PillowParam,
	},
	Traits: op.Traits{Cost: 0.8},
}

func bindRandomPerspective(cfg op.Config) (*op.Step, error) {
	p, distortion := cfg.Params.Float("p"), cfg.Params.Float("distortion_scale")
	return bindWarp(randomPerspectiveSpec, cfg, func(rng *op.Rand, width, height int) (m pixel.Matrix, _, _ int, ok bool) {
		if rng.Chance(p) {
			m, ok = drawPerspective(rng, width, height, distortion)
		}
		return m, width, height, ok
	})
}

// drawPerspective reports false where three corners fall on a line, as in a tiny image.
func drawPerspective(rng *op.Rand, width, height int, distortion float64) (pixel.Matrix, bool) {
	inward := func(side int) float64 { return float64(rng.Below(int(distortion*float64(side/2)) + 1)) }
	right, bottom := float64(width-1), float64(height-1)
	xs := [4]float64{inward(width), right - inward(width), right - inward(width), inward(width)}
	ys := [4]float64{inward(height), inward(height), bottom - inward(height), bottom - inward(height)}

	// turns holds twice the area of the triangle at each corner. They are whole numbers, so 0 is exact.
	var turns [4]float64
	for i := range turns {
		next, previous := (i+1)%4, (i+3)%4
		turns[i] = float64((xs[next]-xs[i])*(ys[previous]-ys[i])) - float64((xs[previous]-xs[i])*(ys[next]-ys[i]))
	}
	if slices.Contains(turns[:], 0) {
		return pixel.Matrix{}, false
	}
	// The depth of each corner is in proportion to the triangle at the opposite one.
	across, down := turns[3]/turns[2], turns[1]/turns[2]
	return pixel.Matrix{
		(float64(xs[1]*across) - xs[0]) / right, (float64(xs[3]*down) - xs[0]) / bottom, xs[0],
		(float64(ys[1]*across) - ys[0]) / right, (float64(ys[3]*down) - ys[0]) / bottom, ys[0],
		(across - 1) / right, (down - 1) / bottom, 1,
	}.Inverse()
}
