// Package retouch has the edits of the augmentations, with their amounts already drawn: changes of
// colour, filters and erasing. The steps draw the amounts, and package drawn is given them.
package retouch

import (
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/simd"
)

// Editor gathers colour adjustments to a grey or RGB draft, so that they share one pass over the pixels.
// Flush must come before any other use of the draft.
type Editor struct {
	Draft *picture.Draft
	// Pillow makes each edit round as Pillow does, which needs uint8. Otherwise it rounds and clips as
	// torchvision's function of the same name does on a tensor.
	Pillow  bool
	pending []adjustment
}

func (e *Editor) add(a adjustment) { e.pending = append(e.pending, a) }

func (e *Editor) addToPlanes(f func(plane []float32, l simd.Levels)) {
	e.add(func(b *block) {
		for _, plane := range b.planes {
			f(plane, b.levels)
		}
	})
}

// Flush hands the pending adjustments to the draft, which applies them to the pixels that it needs.
func (e *Editor) Flush() {
	if pending, format := e.pending, e.Draft.Form().Format; len(pending) > 0 {
		e.Draft.Map(format, func(dst, src []byte) { adjust(dst, src, format, pending) })
	}
	e.pending = nil
}

// scan carries out the pending adjustments, and shows every pixel to look.
func (e *Editor) scan(look adjustment) error {
	m, err := e.Draft.Peek()
	var dst []byte
	if err == nil && len(e.pending) > 0 {
		m, err = e.Draft.Pixels()
		dst = m.Data
	}
	if err == nil {
		adjust(dst, m.Data, m.Format, append(e.pending, look))
	}
	e.pending = nil
	return err
}

// redraw replaces the image with one of the same form, which draw makes from it.
func (e *Editor) redraw(draw func(dst, src picture.Image)) error {
	e.Flush()
	src, err := e.Draft.Peek()
	if err == nil {
		dst := e.Draft.New(src.Format, src.Width, src.Height)
		draw(dst, src)
		e.Draft.Replace(dst)
	}
	return err
}

func rowOf(m picture.Image, y int) []byte {
	size := m.Width * m.Size()
	return m.Data[y*size:][:size]
}
