package augment

import (
	"maps"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/retouch"
)

var timmAugmentSpec = op.Spec{
	Name: "image.timm_augment", Kind: op.Map, Reads: anyImage, Writes: sameImage,
	Doc: "Applies timm's RandAugment, AutoAugment or AugMix, as its auto_augment string describes it. " +
		"It computes as Pillow does, on grey or RGB uint8." + refusesDoc,
	Params: []op.Param{
		{Name: "config", Type: op.String, Required: true, Doc: "The string, such as rand-m9-mstd0.5-inc1, original-mstd0.5, v0, 3a or augmix-m5-w4."},
		{
			Name: "interpolation", Type: op.String, Default: "random", Choices: []string{"nearest", "bilinear", "bicubic", "random"},
			Doc: "How a moved image is sampled. random picks bilinear or bicubic each time.",
		},
		{
			Name: "fill", Type: op.Floats, Default: 128, Min: new(0.0), Max: new(255.0),
			Doc: "The value outside a moved image, or one value per channel. timm's create_transform uses 255 times the mean.",
		},
		{
			Name: "translate_pct", Type: op.Float, Default: 0.45, Min: new(0.0), Max: new(10.0),
			Doc: "The shift at magnitude 10, as a share of the side. create_transform uses 0.3 for AugMix.",
		},
		{Name: "translate_const", Type: op.Float, Default: 250, Min: new(0.0), Max: new(1e6), Doc: "The same in pixels, for the operations TranslateX and TranslateY."},
		{Name: "operations", Type: op.Strings, Doc: "For RandAugment and AugMix, timm's names of the operations to pick from, in place of the string's."},
		{Name: "weights", Type: op.Floats, Min: new(0.0), Max: new(1e9), Doc: "A weight for each of those. With weights, an image gets no operation twice."},
	},
	Traits: op.Traits{Cost: 1},
}

// timmPolicy is a bound image.timm_augment.
type timmPolicy struct {
	timmConfig
	filters                 []pixel.Filter
	fill                    []float64
	shiftShare, shiftPixels float64
}

func bindTimmAugment(cfg op.Config) (*op.Step, error) {
	p := cfg.Params
	config, err := parseTimmConfig(p.String("config"))
	if err != nil {
		return nil, op.BadParam("config", "%w", err)
	}
	t := &timmPolicy{timmConfig: config, fill: p.Floats("fill"), shiftShare: p.Float("translate_pct"), shiftPixels: p.Float("translate_const")}
	t.filters = picture.FiltersNamed(p.String("interpolation"))
	if err := t.choose(p); err != nil {
		return nil, err
	}
	return bindPolicy(timmAugmentSpec, cfg, true, t.edit)
}

// choose reads the parameters that replace the string's operations.
func (t *timmPolicy) choose(p op.Params) error {
	if p.Has("operations") {
		t.names, t.weights = p.Strings("operations"), nil
		if t.learned != nil || len(t.names) == 0 {
			return op.BadParam("operations", "must name at least one operation, and needs a config that starts with rand or augmix")
		}
	}
	for _, name := range t.names {
		if timmOperations[name] == nil {
			return op.BadParam("operations", "has an %w", op.Unknown("operation", name, slices.Sorted(maps.Keys(timmOperations))))
		}
	}
	if p.Has("weights") {
		if t.weights = p.Floats("weights"); !p.Has("operations") || len(t.weights) != len(t.names) || t.mixture.width > 0 {
			return op.BadParam("weights", "must have one number for each of operations, and needs a config that starts with rand")
		}
	}
	possible := len(slices.DeleteFunc(slices.Clone(t.weights), func(w float64) bool { return w == 0 }))
	if t.weights != nil && possible < t.count {
		return op.BadParam("config", "asks for %d different operations, but only %d have a weight above 0", t.count, possible)
	}
	return nil
}

func (t *timmPolicy) edit(e *retouch.Editor) error {
	if t.mixture.width > 0 {
		return t.mixture.apply(e, func(count int) error { return t.chain(e, count) })
	}
	if t.learned == nil {
		return t.chain(e, t.count)
	}
	for _, o := range t.learned[e.Draft.Rand().Below(len(t.learned))] {
		if o.name == "Posterize" {
			o.name = t.posterize
		}
		if err := t.apply(e, o.name, o.chance, float64(o.magnitude)); err != nil {
			return err
		}
	}
	return nil
}

func (t *timmPolicy) chain(e *retouch.Editor, count int) error {
	rng, weights := e.Draft.Rand(), slices.Clone(t.weights)
	for range count {
		i := rng.Below(len(t.names))
		if weights != nil {
			i = drawWeighted(rng, weights)
			weights[i] = 0
		}
		if err := t.apply(e, t.names[i], t.chance, t.magnitude); err != nil {
			return err
		}
	}
	return nil
}

// drawWeighted returns the number of a weight, of which at least one is above 0.
func drawWeighted(rng *op.Rand, weights []float64) (picked int) {
	total := 0.0
	for i, w := range weights {
		if total += w; w > 0 && rng.Chance(w/total) {
			picked = i
		}
	}
	return picked
}

func (t *timmPolicy) apply(e *retouch.Editor, name string, chance, magnitude float64) error {
	rng := e.Draft.Rand()
	if !rng.Chance(chance) {
		return nil
	}
	if math.IsInf(t.deviation, 1) {
		magnitude = rng.Uniform(0, magnitude)
	} else {
		magnitude += float64(t.deviation * normals().draw(rng))
	}
	sampling := pixel.Warp{Pillow: true, Filter: t.filters[rng.Below(len(t.filters))], Fill: t.fill}
	return timmOperations[name](timmMove{e, t, sampling, min(max(magnitude, 0), t.limit) / 10, drawSign(rng)})
}

// timmMove is one draw of an operation, on one image.
type timmMove struct {
	*retouch.Editor
	policy      *timmPolicy
	sampling    pixel.Warp
	level, sign float64 // the level is 1 at magnitude 10
}

func (m timmMove) scaled(limit float64) float64 { return float64(m.level * limit) }
func (m timmMove) signed(limit float64) float64 { return float64(m.sign * m.scaled(limit)) }
func (m timmMove) whole(limit float64) int      { return int(m.scaled(limit)) }

// factor rises with the level from far below 1 to far above, where growing moves away from 1 either way.
func (m timmMove) factor() float64  { return m.scaled(1.8) + 0.1 }
func (m timmMove) growing() float64 { return max(0.1, 1+m.signed(0.9)) }

func (m timmMove) between(low, high float64) float64 { return min(low+m.scaled(high-low), high) }
func (m timmMove) posterize(bits int) error          { return m.Posterize(min(max(bits, 0), 8)) }

func (m timmMove) warp(shearX, shiftX, shearY, shiftY float64) error {
	return warpAlone(m.Editor, m.sampling, pixel.Affine(1, shearX, shiftX, shearY, 1, shiftY))
}

func (m timmMove) shift(side int) float64 { return m.signed(m.policy.shiftShare) * float64(side) }

var timmOperations = map[string]func(m timmMove) error{
	"AutoContrast":         timmMove.Autocontrast,
	"Equalize":             timmMove.Equalize,
	"Invert":               timmMove.Invert,
	"Rotate":               func(m timmMove) error { return rotateAlone(m.Editor, m.sampling, m.signed(30)) },
	"ShearX":               func(m timmMove) error { return m.warp(m.signed(0.3), 0, 0, 0) },
	"ShearY":               func(m timmMove) error { return m.warp(0, 0, m.signed(0.3), 0) },
	"TranslateX":           func(m timmMove) error { return m.warp(0, m.signed(m.policy.shiftPixels), 0, 0) },
	"TranslateY":           func(m timmMove) error { return m.warp(0, 0, 0, m.signed(m.policy.shiftPixels)) },
	"TranslateXRel":        func(m timmMove) error { return m.warp(0, m.shift(m.Draft.Form().Width), 0, 0) },
	"TranslateYRel":        func(m timmMove) error { return m.warp(0, 0, 0, m.shift(m.Draft.Form().Height)) },
	"Posterize":            func(m timmMove) error { return m.posterize(m.whole(4)) },
	"PosterizeIncreasing":  func(m timmMove) error { return m.posterize(4 - m.whole(4)) },
	"PosterizeOriginal":    func(m timmMove) error { return m.posterize(4 + m.whole(4)) },
	"Solarize":             func(m timmMove) error { return m.Solarize(float64(m.whole(256))) },
	"SolarizeIncreasing":   func(m timmMove) error { return m.Solarize(float64(256 - m.whole(256))) },
	"SolarizeAdd":          func(m timmMove) error { return m.SolarizeAdd(min(m.whole(110), 128), 128) },
	"Color":                func(m timmMove) error { return m.Saturation(m.factor()) },
	"ColorIncreasing":      func(m timmMove) error { return m.Saturation(m.growing()) },
	"Contrast":             func(m timmMove) error { return m.Contrast(m.factor()) },
	"ContrastIncreasing":   func(m timmMove) error { return m.Contrast(m.growing()) },
	"Brightness":           func(m timmMove) error { return m.Brightness(m.factor()) },
	"BrightnessIncreasing": func(m timmMove) error { return m.Brightness(m.growing()) },
	"Sharpness":            func(m timmMove) error { return m.Sharpness(m.factor()) },
	"SharpnessIncreasing":  func(m timmMove) error { return m.Sharpness(m.growing()) },
	"Desaturate":           func(m timmMove) error { return m.Saturation(1 - m.between(0.5, 1)) },
	"GaussianBlur":         func(m timmMove) error { return m.BoxBlur(m.between(0.1, 2)) },
	"GaussianBlurRand":     func(m timmMove) error { return m.BoxBlur(m.Draft.Rand().Uniform(0.1, 2*m.between(0, 1))) },
}
