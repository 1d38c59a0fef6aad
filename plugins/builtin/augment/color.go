package augment

import (
	"math"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/augment/internal/simd"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
)

// recolor gathers colour adjustments to a draft, so that they share one pass over the pixels. Each
// rounds and clips as torchvision's function of the same name does.
type recolor struct {
	draft   *picture.Draft
	pending []adjustment
}

func (r *recolor) add(a adjustment) { r.pending = append(r.pending, a) }

func (r *recolor) addToPlanes(f func(plane []float32, l simd.Levels)) {
	r.add(func(b *block) {
		for _, plane := range b.planes {
			f(plane, b.levels)
		}
	})
}

// flush hands the pending adjustments to the draft, which applies them to the pixels that it needs.
func (r *recolor) flush() {
	if pending, format := r.pending, r.draft.Form().Format; len(pending) > 0 {
		r.draft.Map(format, func(dst, src []byte) { adjust(dst, src, format, pending) })
	}
	r.pending = nil
}

// scan carries out the pending adjustments, and shows every pixel to look.
func (r *recolor) scan(look adjustment) error {
	m, err := r.draft.Peek()
	var dst []byte
	if err == nil && len(r.pending) > 0 {
		m, err = r.draft.Pixels()
		dst = m.Data
	}
	if err == nil {
		adjust(dst, m.Data, m.Format, append(r.pending, look))
	}
	r.pending = nil
	return err
}

func (r *recolor) brightness(factor float64) error {
	r.addToPlanes(func(x []float32, l simd.Levels) { simd.Scale(x, float32(factor), 0, l) })
	return nil
}

func (r *recolor) contrast(factor float64) error {
	sum := 0.0
	err := r.scan(func(b *block) {
		grey := b.planes[0]
		if len(b.planes) == 3 {
			grey = b.spare
			simd.Luma(grey, b.planes[0], b.planes[1], b.planes[2], b.levels)
		}
		sum += simd.Sum(grey)
	})
	form := r.draft.Form()
	offset := float32(sum/float64(form.Width*form.Height)) * float32(1-factor)
	r.addToPlanes(func(x []float32, l simd.Levels) { simd.Scale(x, float32(factor), offset, l) })
	return err
}

func (r *recolor) saturation(factor float64) error {
	if r.draft.Form().Channels == 3 {
		r.add(func(b *block) {
			simd.Saturate(b.planes[0], b.planes[1], b.planes[2], float32(factor), float32(1-factor), b.levels)
		})
	}
	return nil
}

func (r *recolor) grayscale() {
	if r.draft.Form().Channels == 3 {
		r.add(func(b *block) {
			simd.Luma(b.planes[0], b.planes[0], b.planes[1], b.planes[2], b.levels)
			copy(b.planes[1], b.planes[0])
			copy(b.planes[2], b.planes[0])
		})
	}
}

// toLevel is the factor by which torchvision turns a float from 0 to 1 into a uint8, rounding down.
const toLevel = 255.999

func (r *recolor) hue(turns float64) error {
	if r.draft.Form().Channels != 3 {
		return nil
	}
	r.add(func(b *block) { simd.TurnHue(b.planes[0], b.planes[1], b.planes[2], float32(6*turns)) })
	if levelsOf(r.draft.Form().DType).Whole {
		r.addToPlanes(func(x []float32, l simd.Levels) { simd.Scale(x, toLevel/255, 0, l) })
	}
	return nil
}

func (r *recolor) permute(order [3]int) {
	r.add(func(b *block) { b.slots = [3][]float32{b.slots[order[0]], b.slots[order[1]], b.slots[order[2]]} })
}

func (r *recolor) posterize(bits int) error {
	steps, span := float32(int(1)<<bits), float32(1)
	if levelsOf(r.draft.Form().DType).Whole {
		span = 256
	}
	r.addToPlanes(func(x []float32, l simd.Levels) {
		simd.Scale(x, steps/span, 0, simd.Levels{Top: steps - 1, Whole: true})
		simd.Scale(x, span/steps, 0, l)
	})
	return nil
}

func (r *recolor) solarize(fraction float64) error {
	r.addToPlanes(func(x []float32, l simd.Levels) { simd.Solarize(x, float32(float64(l.Top)*fraction), l) })
	return nil
}

func (r *recolor) autocontrast() error {
	const most = math.MaxFloat32
	low, high := [3]float32{most, most, most}, [3]float32{-most, -most, -most}
	err := r.scan(func(b *block) {
		for c, plane := range b.planes {
			low[c], high[c] = simd.Extremes(plane, low[c], high[c])
		}
	})
	r.add(func(b *block) {
		for c, plane := range b.planes {
			if low[c] < high[c] {
				simd.Stretch(plane, low[c], (high[c]-low[c])*(1/b.levels.Top), b.levels)
			}
		}
	})
	return err
}
