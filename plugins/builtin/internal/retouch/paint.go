package retouch

import (
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/simd"
)

// Paint has paint write each row of r, from the top. r lies inside the image, of any number of channels.
func (e *Editor) Paint(r picture.Rect, paint func(row []byte)) error {
	if r.Width == 0 || r.Height == 0 {
		return nil
	}
	e.Flush()
	m, err := e.Draft.Pixels()
	for y := 0; y < r.Height && err == nil; y++ {
		paint(rowOf(m, r.Y+y)[r.X*m.Size():][:r.Width*m.Size()])
	}
	return err
}

// Erase paints r in one colour: no values for 0, one value, or one per channel.
func (e *Editor) Erase(r picture.Rect, color []float64) error {
	form := e.Draft.Form()
	var values [pixel.MaxChannels]float32
	for c := 0; c < form.Channels && len(color) > 0; c++ {
		values[c] = float32(color[c%len(color)])
	}
	one := record.NewAligned(form.Size())
	fromFloats(one, values[:form.Channels], form.DType)
	return e.Paint(r, func(row []byte) { repeat(row, one) })
}

// repeat fills dst with copies of a pattern.
func repeat[T any](dst, pattern []T) {
	for n := copy(dst, pattern); n < len(dst); n *= 2 {
		copy(dst[n:], dst[:n])
	}
}

// Mix sets each element of dst to share of itself and the rest of other's. For uint8 it rounds.
func Mix(dst, other []byte, dtype record.DType, share float64) {
	if dtype == record.Float32 {
		simd.Mix(floats(dst), floats(dst), floats(other), float32(share), float32(1-share))
		return
	}
	adjust(dst, dst, picture.Format{DType: record.Uint8, Channels: 1}, []adjustment{func(b *block) {
		simd.Widen(b.spare, other[:len(b.spare)])
		simd.Mix(b.planes[0], b.planes[0], b.spare, float32(share), float32(1-share))
		other = other[len(b.spare):]
	}})
}

// Average replaces the image with the weighted sum of several versions of it, rounded down for uint8. For
// each weight, edit is called with its number on a new copy of the image, whose form it must keep.
func (e *Editor) Average(weights []float64, edit func(i int) error) error {
	e.Flush()
	d := e.Draft
	original, err := d.Peek()
	if err != nil {
		return err
	}
	sum := d.New(picture.Format{DType: record.Float32, Channels: original.Channels}, original.Width, original.Height).Floats()
	clear(sum)
	version := d.New(original.Format, original.Width, original.Height)
	elements := picture.Format{DType: original.DType, Channels: 1}
	for i, weight := range weights {
		copy(version.Data, original.Data)
		d.Replace(version)
		if err := edit(i); err != nil {
			return err
		}
		e.Flush()
		edited, err := d.Peek()
		if err != nil {
			return err
		}
		rest := sum
		adjust(nil, edited.Data, elements, []adjustment{func(b *block) {
			part := rest[:len(b.spare)]
			simd.Mix(part, part, b.planes[0], 1, float32(weight))
			rest = rest[len(part):]
		}})
	}
	if original.DType == record.Uint8 {
		simd.Scale(sum, 1, 0, levelsOf(record.Uint8))
	}
	fromFloats(version.Data, sum, original.DType)
	d.Replace(version)
	return nil
}
