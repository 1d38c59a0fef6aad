package retouch

import (
	"math"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/portable"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/simd"
)

// GaussianBlur is torchvision's, with a kernel of an odd width and height. It takes any number of channels.
func (e *Editor) GaussianBlur(width, height int, sigma float64) error {
	var forAcross, forDown [16]float32
	across, down := gaussian(forAcross[:0], width, sigma), gaussian(forDown[:0], height, sigma)
	if len(across) == 1 && len(down) == 1 {
		return nil
	}
	return e.redraw(func(dst, src picture.Image) {
		f := openFilter(src, across, down)
		defer f.close()
		for y := range src.Height {
			if src.DType == record.Float32 {
				f.row(floats(rowOf(dst, y)), y)
			} else {
				f.row(f.out, y)
				fromFloats(rowOf(dst, y), f.out, src.DType)
			}
		}
	})
}

// gaussian appends the weights from the centre outwards. It leaves out those too small to show in a
// float32, which saves their work and keeps slow subnormal numbers out of the sums.
func gaussian(weights []float32, size int, sigma float64) []float32 {
	const negligible = 1.0 / (1 << 25)
	weights = append(weights, 1)
	total := 1.0
	for i := 1; i <= size/2; i++ {
		x := float64(i) / sigma
		w := portable.Exp(-x * x / 2)
		if w < negligible {
			break
		}
		weights, total = append(weights, float32(w)), total+(w+w)
	}
	for i, w := range weights {
		weights[i] = float32(float64(w) / total)
	}
	return weights
}

const boxPasses = 3

// BoxBlur is Pillow's GaussianBlur: three box filters along each axis, which together have the given
// standard deviation. It needs uint8.
func (e *Editor) BoxBlur(sigma float64) error {
	b := newBox(float32(sigma))
	return e.redraw(func(dst, src picture.Image) {
		other := e.Draft.New(src.Format, src.Width, src.Height)
		b.across(other, src)
		b.down(dst, other)
		b.down(other, dst)
		b.down(dst, other)
	})
}

// box is a filter of equal weights, but for the two outermost.
type box struct {
	reach        int
	inner, outer uint32
	starts       []int
}

// newBox follows Gwosdek and others, "Theoretical foundations of Gaussian convolution by extended box
// filtering", in the precision that Pillow uses.
func newBox(sigma float32) box {
	variance := sigma * sigma / boxPasses
	whole := float32(math.Floor((float64(float32(math.Sqrt(float64(12*float64(variance))+1))) - 1) / 2))
	part := (2*whole + 1) * (float32(whole*(whole+1)) - float32(3*variance)) / (6 * (variance - float32((whole+1)*(whole+1))))
	radius := whole + part
	b := box{reach: int(radius) + 1, inner: uint32((1 << 24) / (radius + radius + 1))}
	b.outer = (1<<24 - uint32(2*b.reach-1)*b.inner) / 2
	b.starts = make([]int, 2*b.reach+1)
	return b
}

// across makes all the passes along the rows.
func (b box) across(dst, src picture.Image) {
	n, margin := src.Channels, b.reach*src.Channels
	padded := make([]byte, src.Width*n+2*margin)
	for i := range b.starts {
		b.starts[i] = i * n
	}
	for y := range src.Height {
		row := rowOf(src, y)
		for range boxPasses {
			repeat(padded[:margin], row[:n])
			copy(padded[margin:], row)
			repeat(padded[margin+len(row):], row[len(row)-n:])
			row = rowOf(dst, y)
			simd.Box(row, padded, b.starts, b.inner, b.outer)
		}
	}
}

// down makes one pass along the columns.
func (b box) down(dst, src picture.Image) {
	for y := range src.Height {
		for i := range b.starts {
			b.starts[i] = min(max(y+i-b.reach, 0), src.Height-1) * src.Width * src.Channels
		}
		simd.Box(rowOf(dst, y), src.Data, b.starts, b.inner, b.outer)
	}
}
