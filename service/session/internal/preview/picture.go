package preview

import (
	"image"
	"image/color"
	"math"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/element"
)

// layout says where a picture's elements lie in its tensor.
type layout struct {
	height, width, channels int
	pixelStep, channelStep  int
}

// layoutOf takes a tensor with no role, as a plugin may return, for a picture if it looks like one.
func layoutOf(v record.Value) (layout, bool) {
	dims := v.Shape.Slice()
	if v.Kind != record.Tensor || v.Shape.Len() == 0 {
		return layout{}, false
	}
	unknown := v.Role == record.NoRole
	fewChannels := func(n int) bool { return n == 1 || n == 3 || n == 4 }
	switch {
	case len(dims) == 2 && (v.Role == record.Image || v.Role == record.Mask):
		return layout{dims[0], dims[1], 1, 1, 0}, true
	case len(dims) != 3:
		return layout{}, false
	case v.Role == record.Image || (unknown || v.Role == record.Mask) && fewChannels(dims[2]):
		return layout{dims[0], dims[1], dims[2], dims[2], 1}, true
	case v.Role == record.Planar || v.Role == record.Mask || unknown && fewChannels(dims[0]):
		return layout{dims[1], dims[2], dims[0], 1, dims[1] * dims[2]}, true
	}
	return layout{}, false
}

// picture converts a tensor for display.
func picture(v record.Value, l layout) *image.RGBA {
	out := image.NewRGBA(image.Rect(0, 0, l.width, l.height))
	low, high := displayRange(v)
	level := func(i int) uint8 { return uint8(min(max((element.Float(v, i)-low)/(high-low), 0), 1)*255 + 0.5) }
	for p := range l.width * l.height {
		i := p * l.pixelStep
		c := color.RGBA{level(i), level(i), level(i), 255}
		switch {
		case v.Role == record.Mask:
			id := 0
			for layer := range l.channels {
				id += int(element.Float(v, i+layer*l.channelStep)) * (layer + 1)
			}
			c = color.RGBA{uint8(id * 151), uint8(id * 97), uint8(id * 211), 255} // Near ids get far colours.
		case l.channels >= 3:
			c.G, c.B = level(i+l.channelStep), level(i+2*l.channelStep)
		}
		out.SetRGBA(p%l.width, p/l.width, c)
	}
	return out
}

// displayRange is the values that black and white stand for. A normalized image is stretched.
func displayRange(v record.Value) (low, high float64) {
	if v.DType == record.Uint8 {
		return 0, 255
	}
	low, high = 0, 1
	for i := range v.Shape.Len() {
		if x := element.Float(v, i); !math.IsNaN(x) && !math.IsInf(x, 0) {
			low, high = min(low, x), max(high, x)
		}
	}
	return low, high
}
