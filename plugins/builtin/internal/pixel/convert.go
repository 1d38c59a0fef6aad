package pixel

import (
	"encoding/binary"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// Norm is the mean to subtract from each channel, and the deviation to divide it by.
type Norm struct{ Mean, Std [MaxChannels]float32 }

// ToFloat converts the pixels in src to float32, dividing uint8 values by 255, and then applies norm
// unless it is nil. With a plane of 0 the result is interleaved. Otherwise each channel starts that
// many elements after the one before.
func ToFloat(dst, src []byte, in Format, norm *Norm, plane int) {
	out, values := floats(dst), floats(src)
	pixelStep, channelStep := in.Channels, 1
	if plane != 0 {
		pixelStep, channelStep = 1, plane
	}
	for p := vectorToFloat(dst, src, in, norm, plane); p < len(src)/in.Size(); p++ {
		for c := range in.Channels {
			var x float32
			if in.DType == record.Uint8 {
				x = float32(src[p*in.Channels+c]) / 255
			} else {
				x = values[p*in.Channels+c]
			}
			if norm != nil {
				x = (x - norm.Mean[c]) / norm.Std[c]
			}
			out[p*pixelStep+c*channelStep] = x
		}
	}
}

// Split copies the pixels in src to one plane per channel, which start plane elements apart.
func Split(dst, src []byte, f Format, plane int) {
	if f.DType == record.Float32 {
		ToFloat(dst, src, f, nil, plane)
		return
	}
	for p := vectorSplit(dst, src, f, plane); p < len(src)/f.Channels; p++ {
		for c := range f.Channels {
			dst[c*plane+p] = src[p*f.Channels+c]
		}
	}
}

// Interleave turns the whole planes in src into pixels.
func Interleave(dst, src []byte, f Format) {
	if f.DType == record.Float32 {
		interleave(floats(dst), floats(src), f.Channels)
	} else {
		interleave(dst, src, f.Channels)
	}
}

func interleave[T any](dst, src []T, channels int) {
	plane := len(src) / channels
	for c := range channels {
		for p, x := range src[c*plane:][:plane] {
			dst[p*channels+c] = x
		}
	}
}

// Gray writes the luma of each pixel in src, copies times over. For uint8 it is Pillow's, and for
// float32 torchvision's. An alpha channel is dropped.
func Gray(dst, src []byte, in Format, copies int) {
	out, values := floats(dst), floats(src)
	for p := vectorGray(dst, src, in, copies); p < len(src)/in.Size(); p++ {
		for c := range copies {
			if in.DType == record.Uint8 {
				dst[p*copies+c] = luma8(src[p*in.Channels:][:in.Channels])
			} else {
				out[p*copies+c] = luma32(values[p*in.Channels:][:in.Channels])
			}
		}
	}
}

func luma8(p []byte) byte {
	if len(p) < 3 {
		return p[0]
	}
	return byte((19595*int(p[0]) + 38470*int(p[1]) + 7471*int(p[2]) + 1<<15) >> 16)
}

func luma32(p []float32) float32 {
	if len(p) < 3 {
		return p[0]
	}
	return float32(0.2989*p[0]) + float32(0.587*p[1]) + float32(0.114*p[2])
}

// Copy copies src to dst, mirrored left to right if flipX and top to bottom if flipY.
func Copy(dst, src View, flipX, flipY bool) {
	done := 0
	if flipX {
		done = vectorMirror(dst, src, flipY)
	}
	size := src.Size()
	for y := range src.Height {
		out, in := dst.Row(y), src.Row(y)
		if flipY {
			in = src.Row(src.Height - 1 - y)
		}
		if !flipX {
			copy(out, in)
			continue
		}
		for x := done; x < src.Width; x++ {
			copy(out[x*size:][:size], in[(src.Width-1-x)*size:])
		}
	}
}

// Transpose copies src to dst with rows and columns exchanged.
func Transpose(dst, src View) {
	const band = 256 // rows whose cache lines stay loaded from one column to the next
	size := src.Size()
	for top := 0; top < src.Height; top += band {
		rows := min(band, src.Height-top)
		for x := range src.Width {
			out, in := dst.Row(x)[top*size:][:rows*size], src.Data[top*src.Stride+x*size:]
			switch size {
			case 1:
				for y := range out {
					out[y] = in[y*src.Stride]
				}
			case 3:
				columnRGB(out, in, src.Stride)
			default:
				for y := range rows {
					copy(out[y*size:][:size], in[y*src.Stride:])
				}
			}
		}
	}
}

// columnRGB packs pixels that lie stride bytes apart. All but the last move as four bytes, of which the
// next pixel overwrites one.
func columnRGB(out, in []byte, stride int) {
	to, from := 0, 0
	for ; to+4 <= len(out); to, from = to+3, from+stride {
		binary.LittleEndian.PutUint32(out[to:to+4], binary.LittleEndian.Uint32(in[from:from+4]))
	}
	*(*[3]byte)(out[to:]) = [3]byte(in[from:])
}
