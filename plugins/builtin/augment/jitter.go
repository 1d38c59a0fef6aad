package augment

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/retouch"
)

// quality is something about an image's colours that can be jittered.
type quality struct {
	name    string
	neutral float64
	apply   func(r *retouch.Editor, amount float64) error
}

// The positions in qualities.
const (
	brightness = iota
	contrast
	saturation
	hue
)

var qualities = [...]quality{
	brightness: {"brightness", 1, (*retouch.Editor).Brightness},
	contrast:   {"contrast", 1, (*retouch.Editor).Contrast},
	saturation: {"saturation", 1, (*retouch.Editor).Saturation},
	hue:        {"hue", 0, (*retouch.Editor).Hue},
}

// jitter is a quality, and the range that its amount is drawn from.
type jitter struct {
	quality
	interval
}

func (j jitter) off() bool { return j.interval == interval{j.neutral, j.neutral} }

func (j jitter) run(r *retouch.Editor) error { return j.apply(r, j.draw(r.Draft.Rand())) }

func jitterParams(defaults [len(qualities)]any) []op.Param {
	const factor = ": [low, high], or x for [1 - x, 1 + x]."
	return []op.Param{
		{Name: "brightness", Type: op.Floats, Default: defaults[brightness], Min: new(0.0), Doc: "The range of the factor on every value" + factor},
		{Name: "contrast", Type: op.Floats, Default: defaults[contrast], Min: new(0.0), Doc: "The range of the factor on the distance from the image's mean grey" + factor},
		{Name: "saturation", Type: op.Floats, Default: defaults[saturation], Min: new(0.0), Doc: "The range of the factor on the distance from the pixel's grey" + factor},
		{Name: "hue", Type: op.Floats, Default: defaults[hue], Min: new(-0.5), Max: new(0.5), Doc: "The range of the shift in hue, in whole turns: [low, high], or x for [-x, x]."},
	}
}

func readJitters(p op.Params) (jitters [len(qualities)]jitter, err error) {
	for i, q := range qualities {
		j := jitter{q, interval{q.neutral, q.neutral}}
		switch v := p.Floats(q.name); {
		case !p.Has(q.name):
		case len(v) != 1:
			j.interval, err = intervalParam(p, q.name)
		case v[0] < 0:
			err = op.BadParam(q.name, "must not be negative when it is one number")
		case i == hue:
			j.interval = interval{-v[0], v[0]}
		default:
			j.interval = interval{max(1-v[0], 0), 1 + v[0]}
		}
		if err != nil {
			return jitters, err
		}
		jitters[i] = j
	}
	return jitters, nil
}

// bindJitter binds a step whose edit picks and orders the jitters for each image.
func bindJitter(spec op.Spec, cfg op.Config, edit func(r *retouch.Editor, jitters [len(qualities)]jitter) error) (*op.Step, error) {
	jitters, err := readJitters(cfg.Params)
	if err != nil {
		return nil, err
	}
	spec.Pointwise = jitters[contrast].off() // Contrast needs the whole image's mean.
	return bindColor(spec, cfg, cfg.Params.Bool("pillow"), func(r *retouch.Editor) error { return edit(r, jitters) })
}

func runJitters(r *retouch.Editor, jitters []jitter) error {
	for _, j := range slices.DeleteFunc(jitters, jitter.off) {
		if err := j.run(r); err != nil {
			return err
		}
	}
	return nil
}

var colorJitterSpec = op.Spec{
	Name: "image.color_jitter", Kind: op.Map, Reads: anyImage, Writes: sameImage,
	Doc: "Changes brightness, contrast, saturation and hue by random amounts, in a random order. " +
		"A float image must run from 0 to 1, so this goes before normalize. Saturation and hue leave a grey image as it is.",
	Params: append(jitterParams([len(qualities)]any{}), picture.PillowParam),
	Traits: op.Traits{Cost: 1.1},
}

func bindColorJitter(cfg op.Config) (*op.Step, error) {
	return bindJitter(colorJitterSpec, cfg, func(r *retouch.Editor, jitters [len(qualities)]jitter) error {
		shuffle(r.Draft.Rand(), jitters[:])
		return runJitters(r, jitters[:])
	})
}

var photometricDistortSpec = op.Spec{
	Name: "image.photometric_distort", Kind: op.Map, Reads: anyImage, Writes: sameImage,
	Doc: "Distorts colours as the SSD detector's training does. Brightness, contrast, saturation, hue and the order of the " +
		"channels each change with probability p. Contrast comes before saturation or after hue, with equal odds.",
	Params: append(
		jitterParams([...]any{[]float64{0.875, 1.125}, []float64{0.5, 1.5}, []float64{0.5, 1.5}, []float64{-0.05, 0.05}}),
		chanceParam(0.5, "The probability of each of the five changes.")),
	Traits: op.Traits{Cost: 0.7},
}

func bindPhotometricDistort(cfg op.Config) (*op.Step, error) {
	p := cfg.Params.Float("p")
	return bindJitter(photometricDistortSpec, cfg, func(r *retouch.Editor, j [len(qualities)]jitter) error {
		rng := r.Draft.Rand()
		if rng.Chance(0.5) {
			j[contrast], j[saturation], j[hue] = j[saturation], j[hue], j[contrast]
		}
		err := runJitters(r, slices.DeleteFunc(j[:], func(jitter) bool { return !rng.Chance(p) }))
		if rng.Chance(p) && r.Draft.Form().Channels == 3 {
			order := [3]int{0, 1, 2}
			shuffle(rng, order[:])
			r.Permute(order)
		}
		return err
	})
}

var randomGrayscaleSpec = op.Spec{
	Name: "image.random_grayscale", Kind: op.Map, Reads: anyImage, Writes: sameImage,
	Doc:    "Turns some images grey, and keeps their number of channels.",
	Params: []op.Param{chanceParam(0.1, "The probability that an image turns grey."), picture.PillowParam},
	Traits: op.Traits{Pointwise: true, Cost: 0.03},
}

func bindRandomGrayscale(cfg op.Config) (*op.Step, error) {
	p := cfg.Params.Float("p")
	spec := randomGrayscaleSpec
	spec.Cost *= 0.1 + float64(9*p) // The Spec's cost is for the default p.
	return bindSometimes(spec, cfg, (*retouch.Editor).Grayscale)
}
