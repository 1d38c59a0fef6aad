package op

import (
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

const golden = 0x9e3779b97f4a7c15

// Salt is the hash of a step's id that keeps its random stream apart from other steps'.
func Salt(stepID string) uint64 { return xxhash.Sum64String(stepID) }

// Derive hashes b into a. Unlike a sum, it gives unrelated results for (1, 2) and (2, 1).
func Derive(a, b uint64) uint64 { return mix(mix(a+golden) ^ b) }

// mix is SplitMix64's finalizer.
func mix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// Rand is a counter-based random stream: its n-th number is a hash of its key and n. Every SDK
// gives the same numbers; docs/reference/frame.md defines them.
type Rand struct{ state uint64 }

// NewRand is the stream of the step with this salt, on the sample with this seed.
func NewRand(sampleSeed, salt uint64) Rand { return Rand{Derive(sampleSeed, salt)} }

// Uint64 returns the next 64 bits.
func (r *Rand) Uint64() uint64 {
	r.state += golden
	return mix(r.state)
}

// Float64 returns a number in [0, 1).
func (r *Rand) Float64() float64 { return float64(r.Uint64()>>11) / (1 << 53) }

// Uniform returns a number between low and high.
func (r *Rand) Uniform(low, high float64) float64 {
	return low + float64((high-low)*r.Float64()) // The conversion forbids a fused multiply-add.
}

// Below returns an integer in [0, n), or 0 if n is 0. It always takes one number from the stream.
func (r *Rand) Below(n int) int {
	high, _ := bits.Mul64(r.Uint64(), uint64(n))
	return int(high)
}

// Chance returns true with probability p.
func (r *Rand) Chance(p float64) bool { return r.Float64() < p }
