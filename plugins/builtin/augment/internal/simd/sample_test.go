package simd

import (
	"math/rand/v2"
	"testing"
)

func TestClipKeepsExactlyThePositionsInside(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	// Quarters land on the edges, and the nudge just misses them.
	near := func(limit int64) int64 { return (rng.Int64N(8*limit+1)-4*limit)*One/4 + rng.Int64N(3) - 1 }
	for range 20000 {
		l, n, width, height := Line{near(8), near(8), near(1), near(1)}, rng.IntN(12), rng.IntN(8), rng.IntN(8)
		from, to := l.Clip(n, width, height)
		for i := range n + 1 {
			x, y := l.Advance(i).Cell()
			if inside := i < n && x >= 0 && y >= 0 && x < width && y < height; inside != (from <= i && i < to) {
				t.Fatalf("%+v in %d x %d keeps %d to %d of %d, which is wrong at %d", l, width, height, from, to, n, i)
			}
		}
	}
}
