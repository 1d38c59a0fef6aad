package record_test

import (
	"math"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/record"
)

func TestFloat16(t *testing.T) {
	// The bits are NumPy's.
	for x, want := range map[float64]uint16{0: 0, 1: 0x3c00, -2: 0xc000, 0.1: 0x2e66, 65504: 0x7bff, 65520: 0x7c00, 6e-8: 1, 2049: 0x6800, 2051: 0x6802} {
		if got := record.ToFloat16(x); got != want {
			t.Errorf("%v gives %#x, want %#x", x, got, want)
		}
	}
	for bits := range 1 << 16 {
		if x := record.FromFloat16(uint16(bits)); !math.IsNaN(x) && record.ToFloat16(x) != uint16(bits) {
			t.Fatalf("%#x does not survive a round trip", bits)
		}
	}
}
