package augment

import (
	"math"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/portable"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/retouch"
)

// strongest holds a policy's largest magnitudes.
type strongest struct {
	shear, degrees, factor float64
	shift                  func(side int) float64 // in pixels
	mostBits               float32
	lostBits               float64
}

// bin is a magnitude: number index of count, from none to the strongest.
type bin struct{ index, count int }

// between works in float32 and from the nearer end, as torch.linspace does. The last bit decides which
// way a shift or a threshold is rounded.
func (b bin) between(first, last float64) float64 {
	from, to := float32(first), float32(last)
	step := float64((to - from) / float32(b.count-1))
	if b.index < b.count/2 {
		return float64(float32(float64(from) + float64(step*float64(b.index))))
	}
	return float64(float32(float64(to) - float64(step*float64(b.count-1-b.index))))
}

// move is one draw of a policy, on one image.
type move struct {
	*retouch.Editor
	policy *policy
	bin
	sign float64
}

func (m move) signed(limit float64) float64 { return float64(m.sign * m.between(0, limit)) }
func (m move) factor() float64              { return 1 + m.signed(m.policy.factor) }

// operations has torchvision's operations, by its names for them.
var operations = map[string]func(m move) error{
	"Identity":     func(move) error { return nil },
	"ShearX":       func(m move) error { return m.shear(m.signed(m.policy.shear), 0) },
	"ShearY":       func(m move) error { return m.shear(0, m.signed(m.policy.shear)) },
	"TranslateX":   func(m move) error { return m.translate(m.signed(m.policy.shift(m.Draft.Form().Width)), 0) },
	"TranslateY":   func(m move) error { return m.translate(0, m.signed(m.policy.shift(m.Draft.Form().Height))) },
	"Rotate":       move.rotate,
	"Brightness":   func(m move) error { return m.Brightness(m.factor()) },
	"Color":        func(m move) error { return m.Saturation(m.factor()) },
	"Contrast":     func(m move) error { return m.Contrast(m.factor()) },
	"Sharpness":    func(m move) error { return m.Sharpness(m.factor()) },
	"Posterize":    func(m move) error { return m.Posterize(m.bits()) },
	"Solarize":     func(m move) error { return m.Solarize(m.Top() * m.between(1, 0)) },
	"AutoContrast": move.Autocontrast,
	"Equalize":     move.Equalize,
	"Invert":       move.Invert,
}

func (m move) bits() int {
	return int(math.RoundToEven(float64(m.policy.mostBits - float32(m.index)/float32(float64(m.count-1)/m.policy.lostBits))))
}

// shear keeps the image's top left corner in place.
func (m move) shear(x, y float64) error {
	if m.Pillow {
		return warpAlone(m.Editor, m.policy.sampling, pixel.Affine(1, x, 0, y, 1, 0))
	}
	return m.warpCentered(pixel.Affine(1, x, x/2, y, 1, y/2))
}

// translate moves by whole pixels, so there is nothing to blend.
func (m move) translate(x, y float64) error {
	sampling := m.policy.sampling
	sampling.Filter = pixel.Nearest
	return warpAlone(m.Editor, sampling, pixel.Affine(1, 0, -math.Trunc(x), 0, 1, -math.Trunc(y)))
}

// rotate turns the image anticlockwise about its centre.
func (m move) rotate() error {
	degrees := m.signed(m.policy.degrees)
	if m.Pillow {
		return rotateAlone(m.Editor, m.policy.sampling, degrees)
	}
	sin, cos := portable.Sincos(degrees * (math.Pi / 180))
	form := m.Draft.Form()
	x, y := float64(float64(form.Width-1)/2), float64(float64(form.Height-1)/2)
	return m.warpCentered(pixel.Affine(cos, -sin, x-float64(cos*x)+float64(sin*y), sin, cos, y-float64(sin*x)-float64(cos*y)))
}

func (m move) warpCentered(matrix pixel.Matrix) error {
	sampling := m.policy.sampling
	sampling.Centered = true
	return warpAlone(m.Editor, sampling, matrix)
}

func warpAlone(e *retouch.Editor, w pixel.Warp, m pixel.Matrix) error {
	e.Flush()
	w.Matrix = m
	return e.Draft.WarpAlone(w)
}

func rotateAlone(e *retouch.Editor, w pixel.Warp, degrees float64) error {
	m, _, _ := pixel.Rotation(degrees, e.Draft.Form().Width, e.Draft.Form().Height, nil, false)
	return warpAlone(e, w, m)
}
