package augment

import (
	"math"
	"unsafe"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/augment/internal/simd"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
)

// affine says where in the input an output pixel (x, y) comes from: (xx*x + xy*y + x0, yx*x + yy*y + y0).
// Pixel centres lie at whole numbers.
type affine struct{ xx, xy, x0, yx, yy, y0 float64 }

// line is the walk through the input that makes a row of the output.
func (a affine) line(y int) simd.Line {
	fixed := func(v float64) int64 { return int64(math.Round(v * simd.One)) }
	return simd.Line{
		X: fixed(float64(a.xy*float64(y)) + a.x0), DX: fixed(a.xx),
		Y: fixed(float64(a.yy*float64(y)) + a.y0), DY: fixed(a.yx),
	}
}

// warp is an affine map, and what to show where it leaves the input.
type warp struct {
	affine
	fill    [4]float32
	hasFill bool
}

// nearest gives each output the input pixel that it falls in. Only a pixel's size matters.
func (w warp) nearest(dst, src picture.Image) {
	switch src.Size() {
	case 1:
		warpNearest[[1]byte](w, dst, src)
	case 3:
		warpNearest[[3]byte](w, dst, src)
	case 4:
		warpNearest[[4]byte](w, dst, src)
	default:
		warpNearest[[12]byte](w, dst, src)
	}
}

func pixelsOf[Pixel any](m picture.Image) []Pixel {
	return unsafe.Slice((*Pixel)(unsafe.Pointer(&m.Data[0])), len(m.Data)/int(unsafe.Sizeof(*new(Pixel))))
}

func warpNearest[Pixel any](w warp, dst, src picture.Image) {
	out, in, width, height := pixelsOf[Pixel](dst), pixelsOf[Pixel](src), src.Width, src.Height
	fillWith(dst.Data, w.fill[:dst.Channels], dst.DType)
	for y := range height {
		l := w.line(y)
		l.X, l.Y = l.X+simd.One/2, l.Y+simd.One/2
		from, to := l.Clip(width, width, height)
		row := out[y*width:][from:to]
		if l = l.Advance(from); len(row) > 0 && l.DX == simd.One && l.DY == 0 {
			x, y := l.Cell()
			copy(row, in[y*width+x:])
			continue
		}
		for i := range row {
			x, y := l.Cell()
			row[i] = in[y*width+x]
			l.X, l.Y = l.X+l.DX, l.Y+l.DY
		}
	}
}

// bilinear blends the four input pixels around each output.
func (w warp) bilinear(dst, src picture.Image) {
	if src.DType == record.Uint8 {
		warpBilinear(w, dst, src, src.Data)
	} else {
		warpBilinear(w, dst, src, src.Floats())
	}
}

func warpBilinear[T uint8 | float32](w warp, dst, src picture.Image, in []T) {
	width, height, channels := src.Width, src.Height, src.Channels
	fillWith(dst.Data, w.fill[:channels], dst.DType)
	row := make([]float32, width*channels)
	for y := range height {
		l := w.line(y)
		// From first to last some of the four pixels lie in the image, and from from to to all of them.
		first, last := simd.Line{X: l.X + simd.One, Y: l.Y + simd.One, DX: l.DX, DY: l.DY}.Clip(width, width+1, height+1)
		from, to := l.Clip(width, width-1, height-1)
		if from == to {
			from, to = last, last
		}
		simd.Bilinear(row[from*channels:to*channels], in, width, channels, l.Advance(from))
		for _, edge := range [][2]int{{first, from}, {to, last}} {
			for x := edge[0]; x < edge[1]; x++ {
				blendAtEdge(row[x*channels:][:channels], &w, in, src.Form, l.Advance(x))
			}
		}
		fromFloats(rowOf(dst, y)[first*dst.Size():], row[first*channels:last*channels], dst.DType)
	}
}

// blendAtEdge counts pixels outside the image as zero. Like torchvision, it then fades to the fill, if
// one was given, by their share.
func blendAtEdge[T uint8 | float32](pixel []float32, w *warp, in []T, f picture.Form, at simd.Line) {
	left, top := at.Cell()
	fx, fy := at.Fraction()
	clear(pixel)
	covered := float32(0)
	for corner, weight := range [4]float32{(1 - fx) * (1 - fy), fx * (1 - fy), (1 - fx) * fy, fx * fy} {
		x, y := left+corner%2, top+corner/2
		if x < 0 || y < 0 || x >= f.Width || y >= f.Height {
			continue
		}
		covered += float32(weight)
		for c := range pixel {
			pixel[c] += float32(weight * float32(in[(y*f.Width+x)*f.Channels+c]))
		}
	}
	for c := 0; c < len(pixel) && w.hasFill; c++ {
		pixel[c] = simd.Lerp(w.fill[c], pixel[c], covered)
	}
}
