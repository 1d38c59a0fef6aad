package avif

import (
	"encoding/binary"
	"slices"
	"sync"
	"unsafe"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/media"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// workspace is the memory that one decode leaves to the next.
type workspace struct{ colour, alpha, band []byte }

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// bandRows is how many rows are converted at a time.
const bandRows = 16

// Pixels decodes the image to dst as RGB, or as RGBA if channels is 4.
func (f *File) Pixels(dst []byte, channels int, o Options) error {
	w := workspaces.Get().(*workspace)
	defer func() {
		const largestKept = 8 << 20 // No budget counts it between images.
		if cap(w.colour)+cap(w.alpha)+cap(w.band) <= largestKept {
			workspaces.Put(w)
		}
	}()
	colour, err := f.decodePlanes(f.colour, &w.colour, o)
	if err != nil {
		return err
	}
	if r := f.colour.property("colr", "nclx"); r != nil { // It overrules the bitstream.
		r.number(4)
		colour.Matrix, colour.FullRange = media.Matrix(r.number(2)), r.number(1)&0x80 != 0
	}
	if err := w.toRGB(dst, colour); err != nil {
		return err
	}
	pixels := f.Width * f.Height
	if channels == 4 {
		for i := pixels - 1; i >= 0; i-- {
			*(*[4]byte)(dst[4*i:]) = [4]byte{dst[3*i], dst[3*i+1], dst[3*i+2], 255}
		}
	}
	premultiplied := slices.Contains(f.colour.references["prem"], f.alpha)
	if f.alpha == nil || channels == 3 && !premultiplied {
		return nil
	}
	alpha, err := f.decodePlanes(f.alpha, &w.alpha, o)
	if err == nil {
		applyAlpha(dst, channels, &alpha, premultiplied)
	}
	return err
}

// toRGB interpolates the chroma in both directions, as libavif does and FFmpeg does not.
func (w *workspace) toRGB(dst []byte, f media.Frame) error {
	grey := len(f.Planes[1]) == 0
	if f.Matrix == media.RGB && !grey {
		f.Planes = [3][]byte{f.Planes[2], f.Planes[0], f.Planes[1]}
	}
	band, err := f.View()
	if err != nil {
		return err
	}
	band.Color.CapBlue() // Pillow converts with libyuv.
	if grey || f.Matrix == media.RGB {
		matrix := [3][3]float64{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}
		if grey {
			matrix = [3][3]float64{{1}, {1}, {1}}
			f.Planes, f.ShiftX = [3][]byte{f.Planes[0], f.Planes[0], f.Planes[0]}, 0
		}
		band.Color = pixel.NewColor(matrix, false, f.FullRange, f.Depth)
	}
	stride := f.Strides[0]
	band.Strides, band.ShiftX, band.ShiftY = [3]int{stride, stride, stride}, 0, 0
	w.band = slices.Grow(w.band[:0], 2*bandRows*stride+planePadding)
	out := pixel.Dense(pixel.Format{DType: record.Uint8, Channels: 3}, f.Width, f.Height, dst[:3*f.Width*f.Height])
	for top := 0; top < f.Height; top += bandRows {
		band.Height = min(bandRows, f.Height-top)
		for plane := range band.Data {
			if plane == 0 || f.ShiftX == 0 {
				band.Data[plane] = f.Planes[plane][top*stride:]
				continue
			}
			band.Data[plane] = w.band[(plane-1)*bandRows*stride : plane*bandRows*stride]
			for y := range band.Height {
				enlargeRow(band.Data[plane][y*stride:][:stride], &f, plane, top+y)
			}
		}
		band.ToRGB(out.Rows(top, band.Height), pixel.Rect{Width: f.Width, Height: band.Height})
	}
	return nil
}

// enlargeRow gives the chroma of each pixel in row y.
func enlargeRow(dst []byte, f *media.Frame, plane, y int) {
	near, far := y, y
	if f.ShiftY > 0 {
		near, far = y/2, min(max(y/2-1+y&1*2, 0), (f.Height-1)/2)
	}
	row := func(y int) []byte { return f.Planes[plane][y*f.Strides[plane]:][:f.Strides[plane]] }
	if f.Depth == 8 {
		interpolate(dst, row(near), row(far))
	} else {
		interpolate(words(dst), words(row(near)), words(row(far)))
	}
}

func words(b []byte) []uint16 { return unsafe.Slice((*uint16)(unsafe.Pointer(&b[0])), len(b)/2) }

// interpolate takes 9/16 of the nearest sample, 3/16 of the next in each direction, and 1/16 of the fourth.
func interpolate[T uint8 | uint16](dst, near, far []T) {
	far = far[:len(near)]
	left := 3*uint(near[0]) + uint(far[0])
	dst[0] = T((left + 2) >> 2)
	for i := 1; i < len(near); i++ {
		right := 3*uint(near[i]) + uint(far[i])
		both := left + right + 8
		dst[2*i], dst[2*i-1] = T((both+2*right)>>4), T((both+2*left)>>4)
		left = right
	}
	dst[len(dst)-1] = T((left + 2) >> 2) // At an odd width too, libyuv gives the last pixel the last sample alone.
}

func applyAlpha(dst []byte, channels int, alpha *media.Frame, premultiplied bool) {
	zero, span := 0, 1<<alpha.Depth-1
	if !alpha.FullRange {
		zero, span = 16<<(alpha.Depth-8), 219<<(alpha.Depth-8)
	}
	levels := make([]byte, 1<<alpha.Depth)
	for value := range levels {
		levels[value] = byte(min((max(value-zero, 0)*255+span/2)/span, 255))
	}
	for i := range len(dst) / channels {
		value := int(alpha.Planes[0][i])
		if alpha.Depth > 8 {
			value = int(binary.LittleEndian.Uint16(alpha.Planes[0][2*i:]))
		}
		level, out := int(levels[value&(len(levels)-1)]), dst[i*channels:][:channels]
		if channels == 4 {
			out[3] = byte(level)
		}
		for c := 0; premultiplied && c < 3; c++ {
			out[c] = byte(min((int(out[c])*255+level/2)/max(level, 1), 255*min(level, 1)))
		}
	}
}
