package augment

import (
	"math"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/portable"
)

// strongest holds a policy's largest magnitudes.
type strongest struct {
	shear, degrees, factor float64
	shift                  func(side int) float64 // in pixels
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
	*recolor
	policy *policy
	bin
	sign float64
}

func (m move) signed(limit float64) float64 { return float64(m.sign * m.between(0, limit)) }
func (m move) factor() float64              { return 1 + m.signed(m.policy.factor) }

// operations is what both policies pick from.
var operations = []func(m move) error{
	func(move) error { return nil },
	move.shearX,
	move.shearY,
	func(m move) error { return m.translate(m.signed(m.policy.shift(m.draft.Form().Width)), 0) },
	func(m move) error { return m.translate(0, m.signed(m.policy.shift(m.draft.Form().Height))) },
	move.rotate,
	func(m move) error { return m.brightness(m.factor()) },
	func(m move) error { return m.saturation(m.factor()) },
	func(m move) error { return m.contrast(m.factor()) },
	func(m move) error { return m.sharpness(m.factor()) },
	func(m move) error { return m.posterize(m.bits()) },
	func(m move) error { return m.solarize(m.between(1, 0)) },
	move.autocontrast,
	move.equalize,
}

func (m move) bits() int {
	return int(math.RoundToEven(float64(8 - float32(m.index)/float32(float64(m.count-1)/m.policy.lostBits))))
}

// The shears keep the image's top left corner in place.
func (m move) shearX() error {
	slope := m.signed(m.policy.shear)
	return m.warp(affine{xx: 1, xy: slope, x0: slope / 2, yy: 1}, m.policy.bilinear)
}

func (m move) shearY() error {
	slope := m.signed(m.policy.shear)
	return m.warp(affine{xx: 1, yx: slope, yy: 1, y0: slope / 2}, m.policy.bilinear)
}

// translate moves by whole pixels, so there is nothing to blend.
func (m move) translate(x, y float64) error {
	return m.warp(affine{xx: 1, x0: -math.Trunc(x), yy: 1, y0: -math.Trunc(y)}, false)
}

// rotate turns the image anticlockwise about its centre.
func (m move) rotate() error {
	sin, cos := portable.Sincos(m.signed(m.policy.degrees) * (math.Pi / 180))
	form := m.draft.Form()
	x, y := float64(float64(form.Width-1)/2), float64(float64(form.Height-1)/2)
	return m.warp(affine{
		xx: cos, xy: -sin, x0: x - float64(cos*x) + float64(sin*y),
		yx: sin, yy: cos, y0: y - float64(sin*x) - float64(cos*y),
	}, m.policy.bilinear)
}

func (m move) warp(a affine, bilinear bool) error {
	m.flush()
	fill, err := perChannel("fill", m.policy.fill, m.draft.Form().Channels)
	if err != nil {
		return err
	}
	w := warp{a, fill, len(m.policy.fill) > 0}
	if bilinear {
		return redraw(m.draft, w.bilinear)
	}
	return redraw(m.draft, w.nearest)
}
