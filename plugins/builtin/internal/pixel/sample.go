package pixel

import (
	"encoding/binary"
	"math"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// sampler reads an image between its pixels.
type sampler struct {
	src          View
	filter       Filter
	pillow, fade bool
	fill         [MaxChannels]float32
	outside      []byte // the fill, as a pixel
}

// sample writes the pixel at a position, which may be any number.
func (s *sampler) sample(out []byte, x, y float64) {
	switch {
	case s.filter != Nearest && !s.pillow:
		s.sampleTensor(out, x-0.5, y-0.5)
	case !(x >= 0 && y >= 0 && x < float64(s.src.Width) && y < float64(s.src.Height)):
		copy(out, s.outside)
	case s.filter == Nearest:
		copy(out, s.src.Row(int(y))[int(x)*len(out):])
	default:
		s.samplePillow(out, x-0.5, y-0.5)
	}
}

// samplePillow interpolates along rows and then between them, and repeats the pixels at the edges.
func (s *sampler) samplePillow(out []byte, x, y float64) {
	left, top := math.Floor(x), math.Floor(y)
	interpolate, first, last := linear, 1, 2
	if s.filter == Bicubic {
		interpolate, first, last = cubic, 0, 3
	}
	for c := range out {
		var across, down [4]float64
		for j := first; j <= last; j++ {
			row := s.src.Row(min(max(int(top)+j-1, 0), s.src.Height-1))
			for i := first; i <= last; i++ {
				across[i] = float64(row[min(max(int(left)+i-1, 0), s.src.Width-1)*len(out)+c])
			}
			down[j] = interpolate(across, x-left)
		}
		out[c] = byte(min(max(interpolate(down, y-top), 0), 255))
	}
}

// linear and cubic give the value a fraction t of the way from v[1] to v[2].
func linear(v [4]float64, t float64) float64 { return v[1] + float64((v[2]-v[1])*t) }

func cubic(v [4]float64, t float64) float64 {
	square, cube := float64(2*(v[0]-v[1]))+v[2]-v[3], v[1]-v[0]-v[2]+v[3]
	return v[1] + float64(t*(v[2]-v[0]+float64(t*(square+float64(t*cube)))))
}

// sampleTensor is bilinear. It counts pixels outside the image as zero. Like torchvision, it then fades
// to the fill, if one was given, by their share.
func (s *sampler) sampleTensor(out []byte, x, y float64) {
	width, height := s.src.Width, s.src.Height
	if !(x >= -1 && y >= -1 && x < float64(width) && y < float64(height)) {
		copy(out, s.outside)
		return
	}
	left, fx := split(x)
	top, fy := split(y)
	for c := range s.src.Channels {
		if left >= 0 && top >= 0 && left+1 < width && top+1 < height {
			before := lerp(s.get(left, top, c), s.get(left, top+1, c), fy)
			after := lerp(s.get(left+1, top, c), s.get(left+1, top+1, c), fy)
			s.put(out, c, lerp(before, after, fx))
			continue
		}
		var value, covered float32
		for corner, weight := range [4]float32{(1 - fx) * (1 - fy), fx * (1 - fy), (1 - fx) * fy, fx * fy} {
			if i, j := left+corner%2, top+corner/2; i >= 0 && j >= 0 && i < width && j < height {
				covered += float32(weight)
				value += float32(weight * s.get(i, j, c))
			}
		}
		if s.fade {
			value = lerp(s.fill[c], value, covered)
		}
		s.put(out, c, value)
	}
}

// split returns the whole part of a position, and the first 24 bits of the rest.
func split(at float64) (int, float32) {
	whole := math.Floor(at)
	return int(whole), float32(float32(int32((at-whole)*(1<<24))) / (1 << 24))
}

func lerp(a, b, t float32) float32 { return a + float32((b-a)*t) }

func (s *sampler) get(x, y, channel int) float32 {
	row, i := s.src.Data[y*s.src.Stride:], x*s.src.Channels+channel
	if s.src.DType == record.Uint8 {
		return float32(row[i])
	}
	return math.Float32frombits(binary.LittleEndian.Uint32(row[4*i:]))
}

func (s *sampler) put(out []byte, channel int, value float32) {
	if s.src.DType == record.Uint8 {
		out[channel] = byte(math.RoundToEven(float64(min(max(value, 0), 255))))
	} else {
		floats(out)[channel] = value
	}
}
