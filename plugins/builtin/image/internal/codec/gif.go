package codec

import (
	"bytes"
	"image"
	"image/color"
	"image/gif"
	"io"
)

var gifSize = sizeFrom(gif.DecodeConfig)

// decodeGIF returns the first frame, in its place on the screen.
func decodeGIF(data []byte) (image.Image, error) {
	screen, err := gif.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	// The decoder would blacken the transparent colour, so it is not told of one.
	data, transparent := withoutTransparency(data)
	const trailer = ";"
	m, err := gif.Decode(bytes.NewReader(data))
	if err != nil {
		if !bytes.HasSuffix(data, []byte(trailer)) {
			err = io.ErrUnexpectedEOF
		}
		return nil, err
	}
	frame := m.(*image.Paletted)
	out := image.NewPaletted(image.Rect(0, 0, screen.Width, screen.Height), frame.Palette)
	if transparent >= 0 {
		copy(out.Pix, bytes.Repeat([]byte{byte(transparent)}, len(out.Pix)))
		if transparent < len(out.Palette) {
			c := straight(out.Palette[transparent])
			out.Palette[transparent] = color.NRGBA{R: c.R, G: c.G, B: c.B}
		}
	}
	for y := range frame.Rect.Dy() {
		copy(out.Pix[out.PixOffset(frame.Rect.Min.X, frame.Rect.Min.Y+y):], frame.Pix[y*frame.Stride:][:frame.Rect.Dx()])
	}
	return out, nil
}

// withoutTransparency clears the first frame's transparency flag in a copy of data, whose header has
// been checked. It returns the index that was transparent, or -1.
func withoutTransparency(data []byte) ([]byte, int) {
	const flags, extension, graphicControl = 10, 0x21, 0xf9
	at, transparent := 13, -1
	if data[flags]&0x80 != 0 {
		at += 6 << (data[flags] & 7)
	}
	data = bytes.Clone(data)
	for at+6 < len(data) && data[at] == extension {
		if data[at+1] == graphicControl && data[at+3]&1 != 0 {
			data[at+3] &^= 1
			transparent = int(data[at+6])
		}
		for at += 2; at < len(data) && data[at] != 0; {
			at += 1 + int(data[at])
		}
		at++
	}
	return data, transparent
}
