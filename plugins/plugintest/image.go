package plugintest

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// image is a tensor seen as pixels, interleaved or planar.
type image struct {
	record.Value
	height, width, channels int
}

// asImage takes a tensor of three dimensions and no role for an image too, as an operator that
// declares no fields leaves a case's roles unset.
func asImage(v record.Value) (image, bool) {
	if v.Kind != record.Tensor || v.Shape.Rank() != 3 || v.Shape.Len() == 0 {
		return image{}, false
	}
	if v.Role == record.Planar {
		return image{v, v.Shape.Dim(1), v.Shape.Dim(2), v.Shape.Dim(0)}, true
	}
	const mostChannels = 4
	im := image{v, v.Shape.Dim(0), v.Shape.Dim(1), v.Shape.Dim(2)}
	return im, v.Role == record.Image || v.Role == record.NoRole && im.channels <= mostChannels
}

// element is the bytes of one channel of the pixel with this row-major index.
func (im image) element(pixel, channel int) []byte {
	i := pixel*im.channels + channel
	if im.Role == record.Planar {
		i = channel*im.height*im.width + pixel
	}
	size := im.DType.Size()
	return im.Data[i*size : (i+1)*size]
}

func samePixel(a image, i int, b image, j int) bool {
	for c := range a.channels {
		if string(a.element(i, c)) != string(b.element(j, c)) {
			return false
		}
	}
	return true
}

// blank is an image of zeros, like im but for its size.
func (im image) blank(height, width int) image {
	im.height, im.width, im.Shared = height, width, false
	im.Shape = record.Dims(height, width, im.channels)
	if im.Role == record.Planar {
		im.Shape = record.Dims(im.channels, height, width)
	}
	im.Data = record.NewAligned(im.Shape.Len() * im.DType.Size())
	return im
}

// noise is a random image, like im but for its size. Floats are in [0, 1].
func (im image) noise(height, width int, rng *op.Rand) image {
	out := im.blank(height, width)
	for i := range out.Shape.Len() {
		x := rng.Float64()
		if !isFloat(im.DType) && im.DType != record.Bool {
			x = float64(rng.Below(256))
		}
		setElement(out.Value, i, x)
	}
	return out
}

// gather is an image whose pixels are those of im at the given indexes.
func (im image) gather(height, width int, from []int) image {
	out := im.blank(height, width)
	for to := range height * width {
		for c := range im.channels {
			copy(out.element(to, c), im.element(from[to], c))
		}
	}
	return out
}
