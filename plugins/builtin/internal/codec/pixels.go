package codec

import (
	"encoding/binary"
	"errors"
	"image"
	"image/color"
)

// Pixels decodes the file to dst as RGB, or as RGBA if channels is 4. Alpha never darkens a colour,
// and 16-bit values keep their high byte.
func (f *Format) Pixels(dst, data []byte, channels int, o Options) error {
	if f.pixels != nil {
		return f.explain(f.pixels(dst, data, channels, o))
	}
	if f.direct != nil && f.direct(dst, data, channels) {
		return nil
	}
	m, err := f.Decode(data, o)
	if err == nil {
		convert(dst, m, channels)
	}
	return err
}

func convert(dst []byte, m image.Image, channels int) {
	width, height := m.Bounds().Dx(), m.Bounds().Dy()
	read := rowReader(m)
	spare := make([]byte, 4*width)
	for y := range height {
		repack(dst[y*width*channels:][:width*channels], channels, read(spare, y), 4)
	}
}

// rowReader returns a function that gives row y as RGBA, in spare unless m has it in that form.
func rowReader(m image.Image) func(spare []byte, y int) []byte {
	switch m := m.(type) {
	case *image.NRGBA:
		return func(_ []byte, y int) []byte { return m.Pix[y*m.Stride:] }
	case *image.RGBA:
		if m.Opaque() {
			return func(_ []byte, y int) []byte { return m.Pix[y*m.Stride:] }
		}
	case *image.Gray:
		return lookUp(m.Pix, m.Stride, func(i int) color.NRGBA { return color.NRGBA{byte(i), byte(i), byte(i), 255} })
	case *image.Paletted:
		return lookUp(m.Pix, m.Stride, func(i int) color.NRGBA {
			if i >= len(m.Palette) {
				return color.NRGBA{A: 255}
			}
			return straight(m.Palette[i])
		})
	}
	return func(spare []byte, y int) []byte {
		for x := range len(spare) / 4 {
			c := straight(m.At(x, y))
			*(*[4]byte)(spare[4*x:]) = [4]byte{c.R, c.G, c.B, c.A}
		}
		return spare
	}
}

func lookUp(indexes []byte, stride int, colour func(i int) color.NRGBA) func([]byte, int) []byte {
	var table [256][4]byte
	for i := range table {
		c := colour(i)
		table[i] = [4]byte{c.R, c.G, c.B, c.A}
	}
	return func(spare []byte, y int) []byte {
		for x, i := range indexes[y*stride:][:len(spare)/4] {
			*(*[4]byte)(spare[4*x:]) = table[i]
		}
		return spare
	}
}

// straight returns c in 8 bits, not multiplied by its alpha.
func straight(c color.Color) color.NRGBA {
	switch c := c.(type) {
	case color.NRGBA:
		return c
	case color.NRGBA64:
		return color.NRGBA{byte(c.R >> 8), byte(c.G >> 8), byte(c.B >> 8), byte(c.A >> 8)}
	}
	r, g, b, a := c.RGBA()
	if a >>= 8; a == 0 {
		return color.NRGBA{}
	}
	undo := func(x uint32) byte { return byte(min(x>>8*255/a, 255)) }
	return color.NRGBA{undo(r), undo(g), undo(b), byte(a)}
}

// IDs writes m's palette indexes or grey levels to dst. It is for any image that is not Wide.
func IDs(dst []byte, m image.Image) error {
	width, height := m.Bounds().Dx(), m.Bounds().Dy()
	read, spare := rowReader(m), make([]byte, 4*width)
	for y := range height {
		out := dst[y*width:][:width]
		switch m := m.(type) {
		case *image.Paletted:
			copy(out, m.Pix[y*m.Stride:])
		case *image.NRGBA64, *image.RGBA64:
			return errors.New("the image has several 16-bit channels, so it holds no ids; save the mask as plain grey")
		default:
			if err := Levels(out, read(spare, y), 4); err != nil {
				return err
			}
		}
	}
	return nil
}

// Levels fills dst with the grey levels of the pixels in src, which must have no colour.
func Levels(dst, src []byte, channels int) error {
	for i := range dst {
		p := src[i*channels:][:3]
		if p[0] != p[1] || p[0] != p[2] {
			return errors.New("the image has colours, and neither a palette nor grey levels to take ids from; use mode rgb")
		}
		dst[i] = p[0]
	}
	return nil
}

// wideImage has ids that no image of package image can hold. It has no colours.
type wideImage struct {
	image.Rectangle
	ids []int32
}

// Wide reports whether m's ids need more than a byte.
func Wide(m image.Image) bool {
	switch m.(type) {
	case *image.Gray16, *wideImage:
		return true
	}
	return false
}

// WideIDs writes the ids of a Wide image to dst.
func WideIDs(dst []int32, m image.Image) {
	switch m := m.(type) {
	case *wideImage:
		copy(dst, m.ids)
	case *image.Gray16:
		for i := range dst {
			dst[i] = int32(m.Gray16At(i%m.Rect.Dx(), i/m.Rect.Dx()).Y)
		}
	}
}

// repack copies pixels between equal formats, or from grey or RGBA to RGB.
func repack(dst []byte, to int, src []byte, from int) {
	switch from {
	case to:
		copy(dst, src)
	case 1:
		for x, level := range src {
			out := dst[3*x:][:3]
			out[0], out[1], out[2] = level, level, level
		}
	default:
		// Two pixels go in one word, whose last bytes the next overwrites.
		for ; len(dst) >= 8 && len(src) >= 8; dst, src = dst[6:], src[8:] {
			pair := binary.LittleEndian.Uint64(src)
			binary.LittleEndian.PutUint64(dst, pair&0xffffff|pair>>32<<24)
		}
		for ; len(dst) >= 3; dst, src = dst[3:], src[4:] {
			copy(dst[:3], src)
		}
	}
}
