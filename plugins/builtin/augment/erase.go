package augment

import (
	"math"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/portable"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/retouch"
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
			"which is standard normal noise in a float image and uniform noise in a uint8 one. random_color draws one such pixel for the whole rectangle."},
		{Name: "count", Type: op.Ints, Default: 1, Min: new(1.0), Max: new(1000.0), Doc: "The number of rectangles, or its range. They share the area, as in timm."},
	},
	Traits: op.Traits{Cost: 0.02},
}

// The words that the parameter value takes.
const pixelNoise, colorNoise = "random", "random_color"

type erasing struct {
	p               float64
	scale, logRatio interval
	least, most     int // rectangles
	noise           string
	value           []float64
}

func bindRandomErasing(cfg op.Config) (*op.Step, error) {
	e := erasing{p: cfg.Params.Float("p"), noise: cfg.Params.String("value")}
	counts := cfg.Params.Ints("count")
	if len(counts) == 0 || len(counts) > 2 || counts[0] > counts[len(counts)-1] {
		return nil, op.BadParam("count", "must be one number, or two in rising order, not %v", counts)
	}
	e.least, e.most = counts[0], counts[len(counts)-1]
	var err error
	if e.scale, err = intervalParam(cfg.Params, "scale"); err != nil {
		return nil, err
	}
	ratio, err := positiveInterval(cfg.Params, "ratio")
	if err != nil {
		return nil, err
	}
	e.logRatio = interval{portable.Log(ratio.low), portable.Log(ratio.high)}
	if e.noise != pixelNoise && e.noise != colorNoise {
		value, _ := op.Param{Type: op.Floats}.Convert(cfg.Params["value"])
		if e.value, _ = value.([]float64); len(e.value) == 0 {
			return nil, op.BadParam("value", "must be a number, a list of numbers, or the word random or random_color")
		}
	}
	return picture.Bind(randomErasingSpec, cfg, picture.Edit{Apply: e.apply, Out: func(in picture.Form) (picture.Form, error) {
		return in, picture.CheckFill("value", e.value, in)
	}})
}

func (e erasing) apply(d *picture.Draft) error {
	rng, form := d.Rand(), d.Form()
	if err := picture.CheckFill("value", e.value, form); err != nil || !rng.Chance(e.p) {
		return err
	}
	count := e.least
	if e.most > e.least {
		count += rng.Below(e.most - e.least + 1)
	}
	for range count {
		if err := e.paint(&retouch.Editor{Draft: d}, e.rectangle(rng, form.Width, form.Height, count)); err != nil {
			return err
		}
	}
	return nil
}

func (e erasing) paint(editor *retouch.Editor, r picture.Rect) error {
	rng, form, color := editor.Draft.Rand(), editor.Draft.Form(), e.value
	switch e.noise {
	case pixelNoise:
		return editor.Paint(r, func(row []byte) { fillWithNoise(row, form.DType, rng) })
	case colorNoise:
		one := record.Value{Kind: record.Tensor, DType: form.DType, Data: record.NewAligned(form.Size())}
		fillWithNoise(one.Data, form.DType, rng)
		for c := range form.Channels {
			color = append(color, numbers(one)(c))
		}
	}
	return editor.Erase(r, color)
}

// rectangle is one of count, which share the area. It is empty if no try fits.
func (e erasing) rectangle(rng *op.Rand, width, height, count int) picture.Rect {
	const tries = 10
	for range tries {
		area, ratio := float64(width*height)*e.scale.draw(rng)/float64(count), portable.Exp(e.logRatio.draw(rng))
		h, w := math.RoundToEven(math.Sqrt(area*ratio)), math.RoundToEven(math.Sqrt(area/ratio))
		if h < float64(height) && w < float64(width) {
			return picture.Rect{X: rng.Below(width - int(w) + 1), Y: rng.Below(height - int(h) + 1), Width: int(w), Height: int(h)}
		}
	}
	return picture.Rect{}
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
