package media

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// lumaShares has the shares of red and blue in luma. FFmpeg takes a file that names no matrix for BT.601.
var lumaShares = map[Matrix][2]float64{
	BT709: {0.2126, 0.0722}, FCC: {0.3, 0.11}, SMPTE240M: {0.212, 0.087},
	BT2020: {0.2627, 0.0593}, BT2020CL: {0.2627, 0.0593},
	BT601: {0.299, 0.114}, BT470BG: {0.299, 0.114}, Unspecified: {0.299, 0.114},
}

// View returns the planes, with the weights that take them to RGB.
func (f *Frame) View() (pixel.Planes, error) {
	p := pixel.Planes{Data: f.Planes}
	p.Layout = pixel.Layout{Width: f.Width, Height: f.Height, Strides: f.Strides, Depth: f.Depth, ShiftX: f.ShiftX, ShiftY: f.ShiftY}
	shares, known := lumaShares[f.Matrix]
	switch {
	case len(f.Planes[1]) == 0:
		p.Strides[1], p.Strides[2] = 0, 0
		p.Color = pixel.NewColor([3][3]float64{{1}, {1}, {1}}, true, true, f.Depth)
	case f.Matrix == RGB:
		p.Color = pixel.NewColor([3][3]float64{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, false, true, f.Depth)
	case f.Matrix == YCgCo:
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
