package video

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/media"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// conversion is part of cache keys. Raise it with any change to the pixels that planes give.
const conversion = "colour conversion 1"

var rgb = picture.Format{DType: record.Uint8, Channels: 3}

// lumaShares has the shares of red and blue in luma. FFmpeg takes a file that names no matrix for BT.601.
var lumaShares = map[media.Matrix][2]float64{
	media.BT709: {0.2126, 0.0722}, media.FCC: {0.3, 0.11}, media.SMPTE240M: {0.212, 0.087},
	media.BT2020: {0.2627, 0.0593}, media.BT2020CL: {0.2627, 0.0593},
	media.BT601: {0.299, 0.114}, media.BT470BG: {0.299, 0.114}, media.Unspecified: {0.299, 0.114},
}

// planesOf views a decoded frame.
func planesOf(f *media.Frame) (pixel.Planes, error) {
	p := pixel.Planes{Data: f.Planes}
	p.Layout = pixel.Layout{Width: f.Width, Height: f.Height, Strides: f.Strides, Depth: f.Depth, ShiftX: f.ShiftX, ShiftY: f.ShiftY}
	shares, known := lumaShares[f.Matrix]
	switch {
	case len(f.Planes[1]) == 0:
		p.Strides[1], p.Strides[2] = 0, 0
		p.Color = pixel.NewColor([3][3]float64{{1}, {1}, {1}}, true, true, f.Depth)
	case f.Matrix == media.RGB:
		p.Color = pixel.NewColor([3][3]float64{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, false, true, f.Depth)
	case f.Matrix == media.YCgCo:
		p.Color = pixel.NewColor([3][3]float64{{1, -1, 1}, {1, 1, 0}, {1, -1, -1}}, true, f.FullRange, f.Depth)
	case known:
		red, blue := shares[0], shares[1]
		toRed, toBlue, green := 2*(1-red), 2*(1-blue), 1-red-blue
		matrix := [3][3]float64{{1, 0, toRed}, {1, -toBlue * blue / green, -toRed * red / green}, {1, toBlue, 0}}
		p.Color = pixel.NewColor(matrix, true, f.FullRange, f.Depth)
	default:
		return p, fmt.Errorf("the file has the colour matrix %d of H.273, which cannot be converted; encode it with BT.601, BT.709 or BT.2020", f.Matrix)
	}
	return p, nil
}

// frame is planes as a picture.Encoded.
type frame pixel.Planes

func (f frame) Decode(r picture.Rect, alloc func(n int) []byte) (pixel.View, error) {
	p := pixel.Planes(f)
	if len(p.Data[1]) == 0 { // Grey gives the other planes no weight, so any will do.
		p.Data[1], p.Data[2], p.Strides[1], p.Strides[2] = p.Data[0], p.Data[0], p.Strides[0], p.Strides[0]
		p.ShiftX, p.ShiftY = 0, 0
	}
	out := pixel.Dense(rgb, r.Width, r.Height, alloc(r.Width*r.Height*rgb.Size()))
	p.ToRGB(out, r)
	return out, nil
}

// orientationOf returns the EXIF orientation that shows a file's frames as it asks.
func orientationOf(t *media.Table) int {
	if t.Mirrored {
		return [...]int{2, 7, 4, 5}[t.Rotation/90]
	}
	return [...]int{1, 6, 3, 8}[t.Rotation/90]
}
