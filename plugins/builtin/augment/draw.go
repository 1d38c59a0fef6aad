package augment

import (
	"math"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/portable"
)

// Products in this package are converted before they are added to, which forbids a fused multiply-add.

func shuffle[T any](rng *op.Rand, items []T) {
	for i := len(items) - 1; i > 0; i-- {
		j := rng.Below(i + 1)
		items[i], items[j] = items[j], items[i]
	}
}

const (
	layers       = 128
	zigguratEdge = 3.442619855899      // where the tail starts
	layerArea    = 9.91256303526217e-3 // under the bell, whose height is 1
)

func bell(x float64) float64 { return portable.Exp(-x * x / 2) }

// ziggurat covers one half of the bell with layers of equal area. Layer i has the width widths[i], and
// runs from heights[i] up to heights[i+1]. The lowest stands in for the tail too.
type ziggurat struct{ widths, heights [layers + 1]float64 }

var normals = sync.OnceValue(func() *ziggurat {
	z := new(ziggurat)
	z.widths[1], z.heights[1], z.heights[layers] = zigguratEdge, bell(zigguratEdge), 1
	z.widths[0] = layerArea / z.heights[1]
	for i := 2; i < layers; i++ {
		z.heights[i] = z.heights[i-1] + layerArea/z.widths[i-1]
		z.widths[i] = math.Sqrt(-2 * portable.Log(z.heights[i]))
	}
	return z
})

// draw returns a standard normal number, by Marsaglia and Tsang's ziggurat method.
func (z *ziggurat) draw(rng *op.Rand) float64 {
	for {
		bits := rng.Uint64()
		i := bits % layers
		x := float64(float64(int64(bits)>>11) / (1 << 52) * z.widths[i])
		switch {
		case math.Abs(x) < z.widths[i+1]:
			return x
		case i == 0:
			return math.Copysign(normalTail(rng), x)
		case rng.Uniform(z.heights[i], z.heights[i+1]) < bell(x):
			return x
		}
	}
}

func normalTail(rng *op.Rand) float64 {
	for {
		if x := -logUniform(rng) / zigguratEdge; x*x < -2*logUniform(rng) {
			return zigguratEdge + x
		}
	}
}

func logUniform(rng *op.Rand) float64 { return portable.Log(rng.Uniform(1, 0)) }

// logGamma draws the logarithm of a Gamma(shape) number, by Marsaglia and Tsang's method. For a small
// shape the number itself would underflow.
func logGamma(rng *op.Rand, shape float64) float64 {
	if shape < 1 {
		return logGamma(rng, shape+1) + logUniform(rng)/shape
	}
	d := shape - 1.0/3
	for {
		x := normals().draw(rng)
		v := 1 + x/math.Sqrt(9*d)
		v = float64(v * v * v)
		if v > 0 && logUniform(rng) < float64(x*x/2)+float64(d*(1-v+portable.Log(v))) {
			return portable.Log(d * v)
		}
	}
}

// symmetricBeta draws from Beta(alpha, alpha).
func symmetricBeta(rng *op.Rand, alpha float64) float64 {
	return 1 / (1 + portable.Exp(logGamma(rng, alpha)-logGamma(rng, alpha)))
}

// dirichlet draws n shares that add up to 1, from the symmetric Dirichlet distribution.
func dirichlet(rng *op.Rand, alpha float64, n int) []float64 {
	shares := make([]float64, n)
	for i := range shares {
		shares[i] = logGamma(rng, alpha)
	}
	largest, total := slices.Max(shares), 0.0
	for i := range shares {
		shares[i] = portable.Exp(shares[i] - largest)
		total += shares[i]
	}
	for i := range shares {
		shares[i] /= total
	}
	return shares
}
