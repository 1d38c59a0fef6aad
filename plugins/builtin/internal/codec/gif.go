package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/gif"
	"io"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/codec/internal/lzw"
)

const (
	screenFlags, screenSize    = 10, 13
	descriptor, descriptorSize = 0x2c, 9
	hasPalette                 = 0x80
)

// gifSize is that of the screen, which like Pillow it enlarges to hold the first frame.
func gifSize(data []byte) (width, height int, err error) {
	screen, err := gif.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return 0, 0, err
	}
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
	at, controls := firstFrame(data)
	if at+descriptorSize >= len(data) {
		return nil, io.ErrUnexpectedEOF
	}
	if data[at] != descriptor {
		return nil, errors.New("it has no frame where one belongs")
	}
	number := func(i int) int { return int(binary.LittleEndian.Uint16(data[at+i:])) }
	left, top, columns, rows, flags := number(1), number(3), number(5), number(7), data[at+descriptorSize]
	palette, rest := gifPalette(flags, data[at+descriptorSize+1:])
	if palette == nil {
		palette, _ = gifPalette(data[screenFlags], data[screenSize:])
	}
	indexes, err := gifIndexes(rest, columns*rows)
	if err != nil {
		return nil, err
	}
	if palette == nil {
		return nil, errors.New("it has no palette")
	}
	out := image.NewPaletted(image.Rect(0, 0, width, height), palette)
	transparent := -1
	for _, at := range controls {
		if data[at+3]&1 != 0 {
			transparent = int(data[at+6])
		}
	}
	if transparent >= 0 {
		copy(out.Pix, bytes.Repeat([]byte{byte(transparent)}, len(out.Pix)))
		if transparent < len(out.Palette) {
			c := straight(out.Palette[transparent])
			out.Palette[transparent] = color.NRGBA{R: c.R, G: c.G, B: c.B}
		}
	}
	const interlaced = 0x40
	passes := []struct{ first, step int }{{0, 8}, {4, 8}, {2, 4}, {1, 2}}
	if flags&interlaced == 0 {
		passes[0].step, passes = 1, passes[:1]
	}
	for _, pass := range passes {
		for y := pass.first; y < rows; y += pass.step {
			copy(out.Pix[out.PixOffset(left, top+y):], indexes[:columns])
			indexes = indexes[columns:]
		}
	}
	return out, nil
}

// gifPalette reads the one that flags announce, if any.
func gifPalette(flags byte, data []byte) (palette color.Palette, rest []byte) {
	for flags&hasPalette != 0 && len(palette) < 2<<(flags&7) {
		if len(data) < 3 {
			return nil, nil
		}
		palette, data = append(palette, color.NRGBA{data[0], data[1], data[2], 255}), data[3:]
	}
	return palette, data
}

// gifIndexes decompresses the data of a frame, which comes in blocks that each start with their size.
func gifIndexes(data []byte, count int) ([]byte, error) {
	packed := make([]byte, 0, len(data))
	at := 1
	for ; at < len(data) && data[at] != 0; at += 1 + int(data[at]) {
		packed = append(packed, data[at+1:min(at+1+int(data[at]), len(data))]...)
	}
	if at >= len(data) {
		return nil, io.ErrUnexpectedEOF
	}
	if data[0] < 2 || data[0] > 8 {
		return nil, fmt.Errorf("its indexes have %d bits", data[0])
	}
	return new(lzw.Table).Decode(make([]byte, count+lzw.Margin), packed, lzw.Dialect{GIF: true, LiteralBits: uint(data[0])})
}

// firstFrame returns the offsets of the first frame and of the graphic control blocks before it, in a
// file whose header has been checked.
func firstFrame(data []byte) (at int, controls []int) {
	const extension, graphicControl = 0x21, 0xf9
	at = screenSize
	if data[screenFlags]&hasPalette != 0 {
		at += 6 << (data[screenFlags] & 7)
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
