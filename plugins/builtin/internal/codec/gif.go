package codec

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/color"
	"image/gif"
	"io"
)

// gifSize is that of the screen, which like Pillow it enlarges to hold the first frame.
func gifSize(data []byte) (width, height int, err error) {
	screen, err := gif.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return 0, 0, err
	}
	const descriptor, descriptorSize = 0x2c, 9
	frame, _ := firstFrame(data)
	if frame+descriptorSize > len(data) || data[frame] != descriptor {
		return screen.Width, screen.Height, nil
	}
	number := func(at int) int { return int(binary.LittleEndian.Uint16(data[frame+at:])) }
	return max(screen.Width, number(1)+number(5)), max(screen.Height, number(3)+number(7)), nil
}

// decodeGIF returns the first frame, in its place on the screen.
func decodeGIF(data []byte) (image.Image, error) {
	width, height, err := gifSize(data)
	if err != nil {
		return nil, err
	}
	data = bytes.Clone(data)
	binary.LittleEndian.PutUint16(data[6:], uint16(width))
	binary.LittleEndian.PutUint16(data[8:], uint16(height))
	// The decoder would blacken the transparent colour, so it is not told of one.
	transparent := -1
	_, controls := firstFrame(data)
	for _, at := range controls {
		if data[at+3]&1 != 0 {
			data[at+3] &^= 1
			transparent = int(data[at+6])
		}
	}
	const trailer = ";"
	m, err := gif.Decode(bytes.NewReader(data))
	if err != nil {
		if !bytes.HasSuffix(data, []byte(trailer)) {
			err = io.ErrUnexpectedEOF
		}
		return nil, err
	}
	frame := m.(*image.Paletted)
	out := image.NewPaletted(image.Rect(0, 0, width, height), frame.Palette)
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

// firstFrame returns the offsets of the first frame and of the graphic control blocks before it, in a
// file whose header has been checked.
func firstFrame(data []byte) (at int, controls []int) {
	const flags, extension, graphicControl = 10, 0x21, 0xf9
	at = 13
	if data[flags]&0x80 != 0 {
		at += 6 << (data[flags] & 7)
	}
	for at+6 < len(data) && data[at] == extension {
		if data[at+1] == graphicControl {
			controls = append(controls, at)
		}
		for at += 2; at < len(data) && data[at] != 0; {
			at += 1 + int(data[at])
		}
		at++
	}
	return at, controls
}
