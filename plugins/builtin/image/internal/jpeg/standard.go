//go:build !cgo

package jpeg

import (
	"bytes"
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
	m, err := jpeg.Decode(io.MultiReader(bytes.NewReader(f.data), bytes.NewReader(end)))
	if err != nil {
		if !bytes.HasSuffix(f.data, end) {
			return pixel.View{}, codec.ErrJPEGCutShort
		}
		return pixel.View{}, fmt.Errorf("the JPEG cannot be decoded: %w", err)
	}
	rgba := image.NewRGBA(image.Rect(0, 0, r.Width, r.Height))
	draw.Draw(rgba, rgba.Rect, m, image.Pt(r.X, r.Y), draw.Src)
	rgb := alloc(r.Width * r.Height * 3)
	for i := range r.Width * r.Height {
		copy(rgb[i*3:][:3], rgba.Pix[i*4:])
	}
	return pixel.Dense(pixel.Format{DType: record.Uint8, Channels: 3}, r.Width, r.Height, rgb), nil
}
