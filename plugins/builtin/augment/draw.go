package augment

import (
	"math"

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

// normalPair draws two independent standard normal numbers, by Marsaglia's polar method.
func normalPair(rng *op.Rand) (float64, float64) {
	for {
		x, y := rng.Uniform(-1, 1), rng.Uniform(-1, 1)
		if s := float64(x*x) + float64(y*y); s > 0 && s < 1 {
			scale := math.Sqrt(-2 * portable.Log(s) / s)
			return x * scale, y * scale
		}
	}
}

func logUniform(rng *op.Rand) float64 { return portable.Log(1 - rng.Float64()) }

// logGamma draws the logarithm of a Gamma(shape) number, by Marsaglia and Tsang's method. For a small
// shape the number itself would underflow.
func logGamma(rng *op.Rand, shape float64) float64 {
	if shape < 1 {
		return logGamma(rng, shape+1) + logUniform(rng)/shape
	}
	d := shape - 1.0/3
	for {
		x, _ := normalPair(rng)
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
