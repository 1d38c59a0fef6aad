package tiff

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// RangeError says that the values of black and white cannot be told.
type RangeError struct{ low, high float64 }

func (e RangeError) Error() string {
	if math.IsNaN(e.low) {
		return "the TIFF has values that are not numbers; set value_range to those of black and white, and they become black"
	}
	return fmt.Sprintf("the TIFF has values from %.6g to %.6g, which do not show what black and white are; "+
		"set value_range to those two, such as [0, 1]", e.low, e.high)
}

// narrow brings samples to a byte each, in place.
func (f *File) narrow(samples []byte, valueRange []float64) ([]byte, error) {
	out := samples[:len(samples)/f.sampleSize()]
	switch {
	case f.format != unsigned || f.depth > 16:
		return out, f.scale(out, samples, valueRange)
	case f.depth > 8:
		for i := range out {
			value := binary.LittleEndian.Uint16(samples[2*i:])
			if out[i] = byte(value >> (f.depth - 8)); f.photometric != paletted || i%f.samples != 0 {
				continue
			}
			if out[i] = byte(value); value > 255 {
				return out, errors.New("it uses a palette of more than 256 colours")
			}
		}
	case f.depth < 8 && f.photometric != paletted:
		step := byte(255 / (1<<f.depth - 1))
		for i := range out {
			out[i] *= step
		}
	}
	return out, nil
}

// scale takes numbers that have no scale of their own to levels.
func (f *File) scale(dst, samples []byte, valueRange []float64) error {
	low, factor, rounding := 0.0, 255.0, 0.5
	if len(valueRange) == 2 {
		low, factor = valueRange[0], 255/(valueRange[1]-valueRange[0])
	} else if levels, err := f.holdsLevels(samples, len(dst)); err != nil {
		return err
	} else if levels {
		factor, rounding = 1, 0 // as in Pillow
	}
	for i := range dst {
		level := float64((f.value(samples, i)-low)*factor) + rounding
		if dst[i] = 0; level > 0 { // NaN is not.
			dst[i] = byte(min(level, 255))
		}
	}
	return nil
}

// holdsLevels tells values that run to 255 from floats that run to 1. It refuses those that either reading would clip,
// or would show as nearly black.
func (f *File) holdsLevels(samples []byte, count int) (bool, error) {
	const darkest = 16
	low, high := math.Inf(1), math.Inf(-1)
	for i := range count {
		value := f.value(samples, i)
		low, high = min(low, value), max(high, value)
	}
	// What rounds to black or white is not clipped.
	const halfLevel = 0.5 / 255
	switch {
	case low >= -halfLevel && high <= 1+halfLevel && (f.format == float || high == 0):
		return false, nil
	case low > -1 && high >= darkest && high < 256:
		return true, nil
	}
	return false, RangeError{low, high}
}

// value returns sample i.
func (f *File) value(samples []byte, i int) float64 {
	le := binary.LittleEndian
	var raw uint32
	switch f.sampleSize() {
	case 1:
		raw = uint32(samples[i])
	case 2:
		raw = uint32(le.Uint16(samples[2*i:]))
	case 4:
		raw = le.Uint32(samples[4*i:])
	default:
		return math.Float64frombits(le.Uint64(samples[8*i:]))
	}
	switch {
	case f.format == unsigned:
		return float64(raw)
	case f.format == signed:
		return float64(int32(raw<<(32-f.depth)) >> (32 - f.depth))
	case f.depth == 32:
		return float64(math.Float32frombits(raw))
	}
	// The bits of a half, moved to their places in a single, are its value but for the exponent's bias.
	const exponent, biases = 0x7c00, 0x1p112
	single := raw&0x8000<<16 | raw&0x7fff<<13
	if raw&exponent == exponent {
		single |= 0xff << 23
	}
	return float64(math.Float32frombits(single)) * biases
}
