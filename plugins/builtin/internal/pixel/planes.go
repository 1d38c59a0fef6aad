package pixel

import (
	"encoding/binary"
	"math"
)

// Planes is a video frame as its decoder leaves it: three planes, of which the last two may be subsampled.
type Planes struct {
	Layout
	Data [3][]byte
}

// Layout is everything about Planes but their samples.
type Layout struct {
	Width, Height int
	Strides       [3]int
	// Depth is 8 for samples of one byte, and up to 16 for those of two.
	Depth int
	// ShiftX and ShiftY are the logarithms of the subsampling.
	ShiftX, ShiftY int
	Color          Color
}

// Color has, for red, green and blue, a weight for each plane and then a constant.
type Color [3][4]int16

// Samples are brought to sampleBits, and weights have weightBits of fraction. A product drops
// productBits, as the vector instruction does, which leaves levelBits of fraction in a sum.
const (
	sampleBits, weightBits, productBits = 14, 13, 15
	levelBits                           = sampleBits - 8 + weightBits - productBits
)

// NewColor takes the matrix from planes to RGB. With luma, the first plane runs from 0 to 1 and the others
// from -0.5 to 0.5. Otherwise all run from 0 to 1.
func NewColor(matrix [3][3]float64, luma, fullRange bool, depth int) (c Color) {
	top := float64(int(1)<<depth-1) / float64(int(1)<<(depth-8))
	for channel, weights := range matrix {
		constant := 0.5
		for plane, weight := range weights {
			zero, span := 16.0, 219.0
			if fullRange {
				zero, span = 0, top
			}
			if luma && plane > 0 {
				zero = 128
				if !fullRange {
					span = 224
				}
			}
			weight = float64(weight*255) / span
			c[channel][plane] = int16(math.Round(weight * (1 << weightBits)))
			constant -= float64(weight * zero)
		}
		c[channel][3] = int16(math.Round(constant * (1 << levelBits)))
	}
	return c
}

// CapBlue holds the weight of the second plane in blue to 2, as libyuv does. Only the limited range exceeds that.
func (c *Color) CapBlue() {
	const zero = 128
	excess := max(c[2][1]-2<<weightBits, 0)
	c[2][1] -= excess
	c[2][3] += excess / (1 << (weightBits - levelBits) / zero)
}

// between is a place between two samples of a subsampled plane. Weight is that of the second, with productBits of fraction.
type between struct{ first, second, weight int32 }

// locate finds pixel i, of n, in a plane that is subsampled by shift.
func locate(i, n, shift int, interpolate bool) between {
	if shift == 0 || !interpolate {
		return between{int32(i >> shift), int32(i >> shift), 0}
	}
	samples := (n-1)>>shift + 1
	at := max((2*i+1)*samples<<productBits/(2*n)-1<<(productBits-1), 0)
	return between{int32(at >> productBits), int32(min(at>>productBits+1, samples-1)), int32(at & (1<<productBits - 1))}
}

// interpolates follows FFmpeg's scaler, and so the libraries that models are trained with: it repeats the chroma
// of the common formats, and interpolates that of the others.
func (p *Planes) interpolates() (x, y bool) {
	y = p.Depth > 8 || p.Height%2 == 1
	return y && p.Width%2 == 1 && p.ShiftX > 0, y
}

// ToRGB converts the pixels in r to uint8 RGB. None depends on which others are asked for.
func (p *Planes) ToRGB(dst View, r Rect) {
	acrossX, acrossY := p.interpolates()
	var rows [64]between
	for top := 0; top < r.Height; top += len(rows) {
		band := rows[:min(len(rows), r.Height-top)]
		for y := range band {
			band[y] = locate(r.Y+top+y, p.Height, p.ShiftY, acrossY)
		}
		out := dst.Rows(top, len(band))
		from, to := 0, 0
		if !acrossX {
			from, to = vectorToRGB(out, p, r.X, r.Y+top, band)
		}
		for _, columns := range [][2]int{{0, from}, {to, r.Width}} {
			for x := columns[0]; x < columns[1]; x++ {
				column := locate(r.X+x, p.Width, p.ShiftX, acrossX)
				for y, row := range band {
					p.convert(out.Data[y*out.Stride+3*x:][:3], r.X+x, r.Y+top+y, column, row)
				}
			}
		}
	}
}

func (p *Planes) convert(out []byte, x, y int, column, row between) {
	luma, u, v := p.sample(0, int32(x), int32(y)), p.chroma(1, column, row), p.chroma(2, column, row)
	for channel := range out {
		w := &p.Color[channel]
		sum := product(luma, int32(w[0])) + product(u, int32(w[1])) + product(v, int32(w[2])) + int32(w[3])
		out[channel] = byte(min(max(sum>>levelBits, 0), 255))
	}
}

func (p *Planes) chroma(plane int, column, row between) int32 {
	at := func(x int32) int32 {
		value := p.sample(plane, x, row.first)
		if row.weight != 0 {
			value += product(p.sample(plane, x, row.second)-value, row.weight)
		}
		return value
	}
	value := at(column.first)
	if column.weight != 0 {
		value += product(at(column.second)-value, column.weight)
	}
	return value
}

func (p *Planes) sample(plane int, x, y int32) int32 {
	row := p.Data[plane][int(y)*p.Strides[plane]:]
	if p.Depth == 8 {
		return int32(row[x]) << (sampleBits - 8)
	}
	return int32(binary.LittleEndian.Uint16(row[2*x:]) << (16 - p.Depth) >> (16 - sampleBits))
}

func product(a, b int32) int32 { return (a*b + 1<<(productBits-1)) >> productBits }
