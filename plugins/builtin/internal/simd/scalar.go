package simd

import "math"

// larger and smaller return b for a NaN or two zeros, as the vector instructions do and as Go's max
// and min do not.
func larger(a, b float32) float32 {
	if a > b {
		return a
	}
	return b
}

func smaller(a, b float32) float32 {
	if a < b {
		return a
	}
	return b
}

func clamp(x, low, high float32) float32 { return smaller(larger(x, low), high) }

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

func round(x float32) float32 { return float32(math.RoundToEven(float64(x))) }

func floorIf(whole bool, x float32) float32 {
	if whole {
		return float32(math.Floor(float64(x)))
	}
	return x
}
