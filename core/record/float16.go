package record

import "math"

// ToFloat16 returns the bits of the nearest Float16 element, with ties to even.
func ToFloat16(x float64) uint16 {
	const smallestExponent, infinity, overflow = -13, 0x7c00, 65520
	sign := uint16(math.Float64bits(x)>>48) & 0x8000
	switch x = math.Abs(x); {
	case math.IsNaN(x):
		return infinity | 0x200
	case x >= overflow:
		return sign | infinity
	}
	_, exponent := math.Frexp(x)
	if exponent < smallestExponent || x == 0 {
		exponent = smallestExponent
	}
	// The significand's leading bit carries into the exponent field, as does rounding up.
	return sign | (uint16((exponent-smallestExponent)<<10) + uint16(math.RoundToEven(math.Ldexp(x, 11-exponent))))
}

// FromFloat16 returns the value of a Float16 element.
func FromFloat16(bits uint16) float64 {
	sign, exponent, fraction := float64(1-int(bits>>15)*2), int(bits>>10&31), float64(bits&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}

// ToBFloat16 returns the bits of the nearest BFloat16 element, with ties to even.
func ToBFloat16(x float32) uint16 {
	if math.IsNaN(float64(x)) {
		return 0x7fc0
	}
	bits := math.Float32bits(x)
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

// FromBFloat16 returns the value of a BFloat16 element.
func FromBFloat16(bits uint16) float32 { return math.Float32frombits(uint32(bits) << 16) }
