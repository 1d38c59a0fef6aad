package wav

import "math"

// encoding is a format tag and the bytes in a sample.
type encoding struct {
	tag   uint16
	width int
}

const (
	integer = 1
	float   = 3
	aLaw    = 6
	muLaw   = 7
)

// A converter fills out from the samples that start every step bytes of in.
var converters = map[encoding]func(out []float32, in []byte, step int){
	{integer, 1}: bytewise(func(b int) int { return (b - 128) << 8 }),
	{integer, 2}: func(out []float32, in []byte, step int) {
		for i := range out {
			out[i] = float32(int16(le.Uint16(in[i*step:i*step+2]))) / (1 << 15)
		}
	},
	{integer, 3}: func(out []float32, in []byte, step int) {
		for i := range out {
			b := in[i*step : i*step+3]
			out[i] = float32(int32(b[0])<<8|int32(b[1])<<16|int32(b[2])<<24) / (1 << 31)
		}
	},
	{integer, 4}: func(out []float32, in []byte, step int) {
		for i := range out {
			out[i] = float32(int32(le.Uint32(in[i*step:]))) / (1 << 31)
		}
	},
	{float, 4}: func(out []float32, in []byte, step int) {
		for i := range out {
			out[i] = math.Float32frombits(le.Uint32(in[i*step:]))
		}
	},
	{float, 8}: func(out []float32, in []byte, step int) {
		for i := range out {
			out[i] = float32(math.Float64frombits(le.Uint64(in[i*step:])))
		}
	},
	{aLaw, 1}: bytewise(func(b int) int {
		b ^= 0x55
		magnitude := b&15<<4 + 8
		if segment := b >> 4 & 7; segment > 0 {
			magnitude = (magnitude + 256) << (segment - 1)
		}
		return magnitude * (b>>7*2 - 1)
	}),
	{muLaw, 1}: bytewise(func(b int) int {
		const bias = 0x84
		b ^= 0xff
		return ((b&15<<3+bias)<<(b>>4&7) - bias) * (1 - b>>7*2)
	}),
}

// bytewise makes a converter from a function of a byte to a 16-bit sample.
func bytewise(expand func(b int) int) func(out []float32, in []byte, step int) {
	var table [256]float32
	for b := range table {
		table[b] = float32(expand(b)) / (1 << 15)
	}
	return func(out []float32, in []byte, step int) {
		for i := range out {
			out[i] = table[in[i*step]]
		}
	}
}
