package codec

import (
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"io"
	"math/bits"
)

// The ways that a BMP stores its pixels. golang.org/x/image reads only the first.
const (
	bmpPlain = iota
	bmpRuns8
	bmpRuns4
	bmpMasks
	bmpAlphaMasks = 6
)

type bmpFile struct {
	width, height, depth int
	topDown              bool
	storage              uint32
	masks                [4]uint32 // red, green, blue, alpha
	palette              color.Palette
	pixels               []byte
}

func bmpSize(data []byte) (int, int, error) {
	f, err := openBMP(data)
	return f.width, f.height, err
}

func openBMP(data []byte) (f bmpFile, err error) {
	const fileHeader, coreHeader, infoHeader, alphaHeader = 14, 12, 40, 56
	var h [fileHeader + alphaHeader]byte
	copy(h[:], data)
	u16 := func(at int) int { return int(binary.LittleEndian.Uint16(h[at:])) }
	u32 := func(at int) uint32 { return binary.LittleEndian.Uint32(h[at:]) }
	start, header, colours, entry := int64(u32(10)), int64(u32(14)), 0, 4
	switch {
	case int64(len(data)) < fileHeader+max(header, coreHeader):
		return f, io.ErrUnexpectedEOF
	case header == coreHeader:
		f.width, f.height, f.depth, entry = u16(18), u16(20), u16(24), 3
	case header >= infoHeader:
		f.width, f.height, f.depth, f.storage, colours = int(int32(u32(18))), int(int32(u32(22))), u16(28), u32(30), int(u32(46))
		f.topDown, f.height = f.height < 0, max(f.height, -f.height)
	default:
		return f, fmt.Errorf("it has an unknown header of %d bytes", header)
	}

	switch masked := f.storage == bmpMasks || f.storage == bmpAlphaMasks; {
	case masked && (f.depth == 16 || f.depth == 24 || f.depth == 32):
		f.masks = [4]uint32{u32(54), u32(58), u32(62)}
		if header >= alphaHeader || f.storage == bmpAlphaMasks {
			f.masks[3] = u32(66)
		}
	case f.storage == bmpPlain && f.depth == 16:
		f.masks = [4]uint32{0x7c00, 0x3e0, 0x1f}
	case f.storage == bmpPlain && (f.depth == 24 || f.depth == 32):
		f.masks = [4]uint32{0xff0000, 0xff00, 0xff}
	case f.storage <= bmpRuns4 && f.depth <= 8 && bits.OnesCount(uint(f.depth)) == 1:
		if colours <= 0 || colours > 1<<f.depth {
			colours = 1 << f.depth
		}
		for p := data[fileHeader+header:]; len(f.palette) < colours && len(p) >= entry; p = p[entry:] {
			f.palette = append(f.palette, color.NRGBA{p[2], p[1], p[0], 255})
		}
		if start == fileHeader+header { // Some writers forget the palette in the offset.
			start += int64(colours * entry)
		}
	default:
		return f, fmt.Errorf("it has %d bits per pixel and compression %d", f.depth, f.storage)
	}
	if start >= int64(len(data)) {
		return f, io.ErrUnexpectedEOF
	}
	f.pixels = data[start:]
	return f, nil
}

func decodeBMP(data []byte) (image.Image, error) {
	f, err := openBMP(data)
	if err != nil {
		return nil, err
	}
	bounds := image.Rect(0, 0, f.width, f.height)
	if f.storage == bmpRuns8 || f.storage == bmpRuns4 {
		m := image.NewPaletted(bounds, f.palette)
		return m, f.readRuns(m)
	}
	stride := (f.width*f.depth + 31) / 32 * 4
	if len(f.pixels) < (f.height-1)*stride+(f.width*f.depth+7)/8 {
		return nil, io.ErrUnexpectedEOF
	}
	if f.depth <= 8 {
		m := image.NewPaletted(bounds, f.palette)
		for y := range f.height {
			for x := range f.width {
				m.Pix[f.row(y)*m.Stride+x] = packed(f.pixels[y*stride:], x, f.depth)
			}
		}
		return m, nil
	}
	m := image.NewNRGBA(bounds)
	for y := range f.height {
		f.readColours(m.Pix[f.row(y)*m.Stride:], f.pixels[y*stride:])
	}
	return m, nil
}

// directBMP takes files of 24 bits to RGB.
func directBMP(dst, data []byte, channels int) bool {
	f, err := openBMP(data)
	size, stride := 3*f.width, (3*f.width+3)&^3
	if err != nil || f.storage != bmpPlain || f.depth != 24 || channels != 3 || len(f.pixels) < (f.height-1)*stride+size {
		return false
	}
	for y := range f.height {
		out, in := dst[f.row(y)*size:][:size], f.pixels[y*stride:]
		// A word read backwards has two pixels as RGB, in the wrong order. The next overwrites its last bytes.
		for ; len(out) >= 8 && len(in) >= 8; out, in = out[6:], in[6:] {
			pair := binary.BigEndian.Uint64(in)
			binary.LittleEndian.PutUint64(out, pair>>40|pair>>16<<24)
		}
		for ; len(out) >= 3; out, in = out[3:], in[3:] {
			out[0], out[1], out[2] = in[2], in[1], in[0]
		}
	}
	return true
}

// row is where stored row y belongs.
func (f *bmpFile) row(y int) int {
	if f.topDown {
		return y
	}
	return f.height - 1 - y
}

// packed returns number i of the values of depth bits in data.
func packed(data []byte, i, depth int) byte {
	return data[i*depth/8] << (i * depth % 8) >> (8 - depth)
}

func (f *bmpFile) readColours(out, in []byte) {
	size := f.depth / 8
	for c, mask := range f.masks {
		shift := bits.TrailingZeros32(mask)
		top := uint64(mask >> shift)
		for x := range f.width {
			switch {
			case mask == 0:
				out[4*x+c] = byte(c / 3 * 255) // no colour, or opaque
			case top == 255 && shift%8 == 0 && shift < f.depth:
				out[4*x+c] = in[x*size+shift/8]
			default:
				var word [4]byte
				copy(word[:size], in[x*size:])
				out[4*x+c] = byte(uint64(binary.LittleEndian.Uint32(word[:])&mask>>shift) * 255 / top)
			}
		}
	}
}

func (f *bmpFile) readRuns(m *image.Paletted) error {
	const endOfRow, endOfImage, jump = 0, 1, 2
	depth, x, y := 8, 0, 0
	if f.storage == bmpRuns4 {
		depth = 4
	}
	put := func(index byte) {
		if x < f.width {
			m.Pix[f.row(y)*m.Stride+x] = index
		}
		x++
	}
	for in := f.pixels; y < f.height-1 || y == f.height-1 && x < f.width; {
		if len(in) < 2 {
			return io.ErrUnexpectedEOF
		}
		count, code, used := int(in[0]), int(in[1]), 2
		switch literal := (code*depth + 15) / 16 * 2; {
		case count > 0:
			for i := range count {
				put(packed(in[1:], i%(8/depth), depth))
			}
		case code == endOfRow:
			x, y = 0, y+1
		case code == endOfImage:
			return nil
		case code == jump && len(in) >= 4:
			x, y, used = x+int(in[2]), y+int(in[3]), 4
		case code != jump && len(in) >= 2+literal:
			for i := range code {
				put(packed(in[2:], i, depth))
			}
			used += literal
		default:
			return io.ErrUnexpectedEOF
		}
		in = in[used:]
	}
	return nil
}
