//go:build !cgo

package codec

import (
	"bytes"
	"image"

	"golang.org/x/image/webp"
)

const (
	webpBytesPerPixel = 8 // The decoder may hold a second copy.
	webpCrops         = false
)

// WebPLibrary names the decoder.
func WebPLibrary() string { return "x/image/webp" }

// decodeWebPStill writes rows of RGB or RGBA that are stride bytes apart.
func decodeWebPStill(dst []byte, stride, channels int, file []byte, whole image.Rectangle) error {
	size := whole.Size()
	m, err := webp.Decode(bytes.NewReader(file))
	if err != nil {
		return err
	}
	switch planes := m.(type) {
	case *image.YCbCr:
		m = fromVideoRange(planes, nil, 0)
	case *image.NYCbCrA:
		m = fromVideoRange(&planes.YCbCr, planes.A, planes.AStride)
	}
	read, spare := rowReader(m), make([]byte, 4*size.X)
	for y := range size.Y {
		repack(dst[y*stride:][:size.X*channels], channels, read(spare, y), 4)
	}
	return nil
}

// fromVideoRange converts lossy WebP as libwebp does. Package image would repeat each chroma sample
// and take the values for JPEG's, which span 0 to 255 where these span 16 to 235.
func fromVideoRange(m *image.YCbCr, alpha []byte, alphaStride int) *image.NRGBA {
	out := image.NewNRGBA(m.Rect)
	width, height := m.Rect.Dx(), m.Rect.Dy()
	// other is the chroma sample that is second nearest to a pixel.
	other := func(at, n int) int { return min(max(at/2-1+at&1*2, 0), (n-1)/2) }
	level := func(x int) byte { return byte(min(max(x>>6, 0), 255)) }
	// Each chroma value is 9/16 of the nearest sample, 3/16 of the next in each direction, and 1/16 of the fourth.
	blue, red := make([]int, (width+1)/2), make([]int, (width+1)/2)
	for y := range height {
		near, far := y/2*m.CStride, other(y, height)*m.CStride
		for i := range blue {
			blue[i], red[i] = 3*int(m.Cb[near+i])+int(m.Cb[far+i]), 3*int(m.Cr[near+i])+int(m.Cr[far+i])
		}
		row := out.Pix[y*out.Stride:]
		for x, stored := range m.Y[y*m.YStride:][:width] {
			a, b := x>>1, other(x, width)
			luma, u, v := int(stored)*19077>>8, (3*blue[a]+blue[b]+8)>>4, (3*red[a]+red[b]+8)>>4
			*(*[4]byte)(row[4*x:]) = [4]byte{
				level(luma + v*26149>>8 - 14234), level(luma - u*6419>>8 - v*13320>>8 + 8708), level(luma + u*33050>>8 - 17685), 255,
			}
		}
		for x := 0; alpha != nil && x < width; x++ {
			row[4*x+3] = alpha[y*alphaStride+x]
		}
	}
	return out
}
