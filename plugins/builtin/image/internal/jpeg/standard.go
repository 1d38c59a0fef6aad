//go:build !cgo

package jpeg

import (
	"bytes"
	"cmp"
	"fmt"
	"image"
	"image/draw"
	"image/jpeg"
	"io"
	"runtime"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/codec"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// Fast reports whether this build has libjpeg-turbo.
const Fast = false

// Library names the decoder and its version.
func Library() string { return "image/jpeg " + runtime.Version() }

// OwnHuffman is false without libjpeg-turbo.
func OwnHuffman() bool { return false }

// IndexSize is 0, since no file gets a seek index without libjpeg-turbo.
func (*File) IndexSize() int { return 0 }

// Overhead is about the memory that Decode takes beside the pixels.
func (f *File) Overhead() int {
	bytes := f.Values() + 4*f.Width*f.Height
	if f.Progressive() {
		bytes += 4 * f.Values()
	}
	return bytes
}

// Decode returns the RGB pixels in r, dense and in memory from one call of alloc. It decodes the whole
// image, whatever r is.
func (f *File) Decode(r pixel.Rect, alloc func(n int) []byte) (pixel.View, error) {
	end := []byte{0xff, endOfImage}
	if f.channels == 4 || f.channels == 2 {
		return pixel.View{}, fmt.Errorf("a JPEG of %d channels in a TIFF needs an engine that is built with cgo", f.channels)
	}
	m, err := jpeg.Decode(io.MultiReader(bytes.NewReader(f.data), bytes.NewReader(end)))
	if err != nil {
		if !bytes.HasSuffix(f.data, end) {
			return pixel.View{}, codec.ErrJPEGCutShort
		}
		return pixel.View{}, fmt.Errorf("the JPEG cannot be decoded: %w", err)
	}
	rgba := image.NewRGBA(image.Rect(0, 0, r.Width, r.Height))
	draw.Draw(rgba, rgba.Rect, m, image.Pt(r.X, r.Y), draw.Src)
	channels := cmp.Or(f.channels, 3)
	planes, unmarked := m.(*image.YCbCr)
	rgb := alloc(r.Width * r.Height * channels)
	for i := range r.Width * r.Height {
		if unmarked && f.channels != 0 && !f.fromYCC {
			c := planes.YCbCrAt(r.X+i%r.Width, r.Y+i/r.Width)
			copy(rgba.Pix[i*4:], []byte{c.Y, c.Cb, c.Cr})
		}
		copy(rgb[i*channels:][:channels], rgba.Pix[i*4:])
	}
	return pixel.Dense(pixel.Format{DType: record.Uint8, Channels: channels}, r.Width, r.Height, rgb), nil
}
