//go:build cgo

package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func noise(rng *rand.Rand, n int) []float32 {
	x := make([]float32, n)
	for i := range x {
		x[i] = float32(math.Ldexp(rng.NormFloat64(), rng.IntN(20)-15))
	}
	return x
}

// Each loop gets buffers of the exact size, and sizes on both sides of every vector width.
var loops = map[string]func(rng *rand.Rand, rows, n int) []float32{
	"Apply": func(rng *rand.Rand, rows, n int) []float32 {
		var m Sparse
		patterns := make([][]int, 1+rows/2) // Rows with the same columns run in pairs.
		for i := range patterns {
			patterns[i] = rng.Perm(rows)[:rng.IntN(min(rows, 5)+1)]
		}
		for range rows {
			for _, column := range patterns[rng.IntN(len(patterns))] {
				m.Add(column, rng.NormFloat64())
			}
			m.EndRow()
		}
		dst := noise(rng, rows*(n+3)-3)
		m.Apply(dst, n+3, noise(rng, rows*(n+1)-1), n+1, n)
		return dst
	},
	"Subbands": func(rng *rand.Rand, rows, n int) []float32 {
		var m Sparse
		for row := range 3 * granuleRows {
			m.Add(rng.IntN(granuleRows), rng.NormFloat64())
			m.Add(granuleRows+row-1, rng.NormFloat64())
			m.EndRow()
		}
		var out [granuleSize]float32
		g, end := Granules(noise(rng, 4*granuleSize)), n%(subbands+1)
		Subbands(&out, &g, &m, n%subbands, min(rows-1, end), end)
		return append(out[:], g[:]...)
	},
	"Transpose": func(rng *rand.Rand, rows, n int) []float32 {
		dst := noise(rng, n*(rows+1)-1)
		Transpose(dst, rows+1, noise(rng, 5*(rows-1)+n), 5, rows, n)
		return dst
	},
	"Cosine32": func(rng *rand.Rand, _, n int) []float32 {
		dst := noise(rng, 32*(n+2)-2)
		Cosine32(dst, n+2, noise(rng, 32*n), n, n)
		return dst
	},
	"Power": func(rng *rand.Rand, rows, n int) []float32 {
		dst := noise(rng, rows*(n+2)-2)
		Power(dst, n+2, noise(rng, 2*rows*n), n, rows, n)
		return dst
	},
	"Interpolate": func(rng *rand.Rand, rows, n int) []float32 {
		dst, at := make([]float32, n), make([]int32, n)
		for i := range at {
			at[i] = int32(i * rows / 7)
		}
		Interpolate(dst, noise(rng, int(at[n-1])+1), at, noise(rng, n))
		return dst
	},
	"Log10 and Rescale": func(rng *rand.Rand, _, n int) []float32 {
		x := noise(rng, n)
		x[rng.IntN(n)] = float32(math.NaN())
		Rescale(x, Log10(x, 1e-10)-8, 4, 0.25)
		return x
	},
}

func TestTwinsGiveTheSameBits(t *testing.T) {
	hasAVX2 := useAVX2
	defer func() { useAVX2 = hasAVX2 }()
	for name, loop := range loops {
		for n := 1; n < 140; n++ {
			for _, rows := range []int{1, 7, 8, 15, 19} {
				run := func(vector bool) []float32 {
					useAVX2 = vector
					return loop(rand.New(rand.NewPCG(uint64(n), 0)), rows, n)
				}
				if !slices.EqualFunc(run(hasAVX2), run(false), func(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) }) {
					t.Fatalf("%s differs on %d rows of %d", name, rows, n)
				}
			}
		}
	}
}
