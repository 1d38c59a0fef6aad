package augment

import (
	"math"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/portable"
)

var randomErasingSpec = op.Spec{
	Name: "image.random_erasing", Kind: op.Map, Reads: anyImage, Writes: sameImage,
	Doc: "Paints over a random rectangle of some images. It works before or after channels_first. " +
		"An image in which ten tries find no rectangle that fits stays as it is.",
	Params: []op.Param{
		chanceParam(0.5, "The probability that an image is erased in."),
		{Name: "scale", Type: op.Floats, Default: []float64{0.02, 0.33}, Min: new(0.0), Max: new(1.0), Doc: "The range of the rectangle's share of the area."},
		{Name: "ratio", Type: op.Floats, Default: []float64{0.3, 3.3}, Doc: "The range of the rectangle's height over its width."},
		{Name: "value", Type: op.Any, Default: int64(0), Doc: "The paint: a number, one number per channel, or random, " +
			"which is standard normal noise in a float image and uniform noise in a uint8 one."},
	},
	Traits: op.Traits{Cost: 0.02},
}

type erasing struct {
	p               float64
	scale, logRatio interval
	noise           bool
	value           []float64
}

func bindRandomErasing(cfg op.Config) (*op.Step, error) {
	e := erasing{p: cfg.Params.Float("p"), noise: cfg.Params.String("value") == "random"}
	var err error
	if e.scale, err = intervalParam(cfg.Params, "scale"); err != nil {
		return nil, err
	}
	ratio, err := positiveInterval(cfg.Params, "ratio")
	if err != nil {
		return nil, err
	}
	e.logRatio = interval{portable.Log(ratio.low), portable.Log(ratio.high)}
	if !e.noise {
		value, _ := op.Param{Type: op.Floats}.Convert(cfg.Params["value"])
		if e.value, _ = value.([]float64); len(e.value) == 0 {
			return nil, op.BadParam("value", "must be a number, a list of numbers or the word random")
		}
	}
	return picture.Bind(randomErasingSpec, cfg, picture.Edit{Apply: e.apply, Out: func(in picture.Form) (picture.Form, error) {
		if in.Channels == record.AnyDim {
			return in, nil
		}
		_, err := perChannel("value", e.value, in.Channels)
		return in, err
	}})
}

func (e erasing) apply(d *picture.Draft) error {
	rng, form := d.Rand(), d.Form()
	paint, err := perChannel("value", e.value, form.Channels)
	if err != nil || !rng.Chance(e.p) {
		return err
	}
	r := e.rectangle(rng, form.Width, form.Height)
	if r.Width == 0 || r.Height == 0 {
		return nil
	}
	m, err := d.Pixels()
	if err != nil {
		return err
	}
	span := func(y int) []byte { return rowOf(m, r.Y+y)[r.X*m.Size():][:r.Width*m.Size()] }
	for y := range r.Height {
		switch {
		case e.noise:
			fillWithNoise(span(y), m.DType, rng)
		case y == 0:
			fillWith(span(0), paint[:m.Channels], m.DType)
		default:
			copy(span(y), span(0))
		}
	}
	return nil
}

// rectangle is empty if no try fits.
func (e erasing) rectangle(rng *op.Rand, width, height int) picture.Rect {
	const tries = 10
	for range tries {
		area, ratio := float64(width*height)*e.scale.draw(rng), portable.Exp(e.logRatio.draw(rng))
		h, w := math.RoundToEven(math.Sqrt(area*ratio)), math.RoundToEven(math.Sqrt(area/ratio))
		if h < float64(height) && w < float64(width) {
			return picture.Rect{X: rng.Below(width - int(w) + 1), Y: rng.Below(height - int(h) + 1), Width: int(w), Height: int(h)}
		}
	}
	return picture.Rect{}
}

// fillWith repeats a pixel over dst, which holds at least one.
func fillWith(dst []byte, pixel []float32, dtype record.DType) {
	fromFloats(dst, pixel, dtype)
	for n := len(pixel) * dtype.Size(); n < len(dst); n *= 2 {
		copy(dst[n:], dst[:n])
	}
}

func fillWithNoise(dst []byte, dtype record.DType, rng *op.Rand) {
	if dtype == record.Uint8 {
		for i := range dst {
			dst[i] = byte(rng.Uint64())
		}
		return
	}
	values, normal := floats(dst), normals()
	for i := range values {
		values[i] = float32(normal.draw(rng))
	}
}
