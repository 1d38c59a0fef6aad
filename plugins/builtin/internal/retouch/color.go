package retouch

import (
	"math"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/simd"
)

// Top is the value of white.
func (e *Editor) Top() float64 { return float64(levelsOf(e.Draft.Form().DType).Top) }

// Brightness multiplies every value.
func (e *Editor) Brightness(factor float64) error {
	e.addToPlanes(func(x []float32, l simd.Levels) { simd.Scale(x, float32(factor), 0, l) })
	return nil
}

// grey returns the block's grey levels, which may be in its spare plane.
func (b *block) grey(pillow bool) []float32 {
	switch p := b.planes; {
	case len(p) == 1:
		return p[0]
	case pillow:
		simd.PillowLuma(b.spare, p[0], p[1], p[2])
	default:
		simd.Luma(b.spare, p[0], p[1], p[2], b.levels)
	}
	return b.spare
}

// Contrast multiplies the distance from the image's mean grey.
func (e *Editor) Contrast(factor float64) error {
	sum := 0.0
	err := e.scan(func(b *block) { sum += simd.Sum(b.grey(e.Pillow)) })
	form := e.Draft.Form()
	mean := sum / float64(form.Width*form.Height)
	if e.Pillow {
		e.add(func(b *block) {
			repeat(b.spare, []float32{float32(math.Floor(mean + 0.5))})
			b.blendFrom(b.spare, factor)
		})
		return err
	}
	offset := float32(mean) * float32(1-factor)
	e.addToPlanes(func(x []float32, l simd.Levels) { simd.Scale(x, float32(factor), offset, l) })
	return err
}

func (b *block) blendFrom(base []float32, factor float64) {
	for _, plane := range b.planes {
		simd.Blend(plane, base, plane, float32(factor))
	}
}

// Saturation multiplies the distance from each pixel's grey.
func (e *Editor) Saturation(factor float64) error {
	switch {
	case e.Draft.Form().Channels != 3:
	case e.Pillow:
		e.add(func(b *block) { b.blendFrom(b.grey(true), factor) })
	default:
		e.add(func(b *block) {
			simd.Saturate(b.planes[0], b.planes[1], b.planes[2], float32(factor), float32(1-factor), b.levels)
		})
	}
	return nil
}

// Grayscale keeps the number of channels.
func (e *Editor) Grayscale() error {
	if pillow := e.Pillow; e.Draft.Form().Channels == 3 {
		e.add(func(b *block) {
			grey := b.grey(pillow)
			for _, plane := range b.planes {
				copy(plane, grey)
			}
		})
	}
	return nil
}

// toLevel is the factor by which torchvision turns a float from 0 to 1 into a uint8, rounding down.
const toLevel = 255.999

// Hue turns the hue by up to half a turn either way.
func (e *Editor) Hue(turns float64) error {
	switch {
	case e.Draft.Form().Channels != 3:
	case e.Pillow:
		e.add(func(b *block) { simd.ShiftHue(b.planes[0], b.planes[1], b.planes[2], uint8(int(turns*255))) })
	default:
		e.add(func(b *block) { simd.TurnHue(b.planes[0], b.planes[1], b.planes[2], float32(6*turns)) })
		if levelsOf(e.Draft.Form().DType).Whole {
			e.addToPlanes(func(x []float32, l simd.Levels) { simd.Scale(x, toLevel/255, 0, l) })
		}
	}
	return nil
}

// Permute puts the channels of an RGB image in another order.
func (e *Editor) Permute(order [3]int) {
	e.add(func(b *block) { b.slots = [3][]float32{b.slots[order[0]], b.slots[order[1]], b.slots[order[2]]} })
}

// Posterize keeps the highest bits of each value, from 0 to 8 of them.
func (e *Editor) Posterize(bits int) error {
	steps, span := float32(int(1)<<bits), float32(1)
	if levelsOf(e.Draft.Form().DType).Whole {
		span = 256
	}
	e.addToPlanes(func(x []float32, l simd.Levels) {
		simd.Scale(x, steps/span, 0, simd.Levels{Top: steps - 1, Whole: true})
		simd.Scale(x, span/steps, 0, l)
	})
	return nil
}

// Solarize inverts the values that reach the threshold.
func (e *Editor) Solarize(threshold float64) error {
	if e.Pillow {
		threshold = math.Ceil(threshold) // Pillow compares in float64.
	}
	e.addToPlanes(func(x []float32, l simd.Levels) { simd.Solarize(x, float32(threshold), l) })
	return nil
}

// Invert exchanges dark and light.
func (e *Editor) Invert() error { return e.Solarize(math.Inf(-1)) }

// Autocontrast stretches each channel from black to white.
func (e *Editor) Autocontrast() error {
	const most = math.MaxFloat32
	low, high := [3]float32{most, most, most}, [3]float32{-most, -most, -most}
	err := e.scan(func(b *block) {
		for c, plane := range b.planes {
			low[c], high[c] = simd.Extremes(plane, low[c], high[c])
		}
	})
	if e.Pillow {
		e.lookUp(&tables{stretching(low[0], high[0]), stretching(low[1], high[1]), stretching(low[2], high[2])})
		return err
	}
	e.add(func(b *block) {
		for c, plane := range b.planes {
			if low[c] < high[c] {
				simd.Stretch(plane, low[c], (high[c]-low[c])*(1/b.levels.Top), b.levels)
			}
		}
	})
	return err
}
