// Package portable has elementary functions that give the same bits on every CPU.
//
// Those of package math do not: some have assembly that depends on the CPU's features, and the
// compiler fuses the multiplications and additions of the others on some architectures. Here each
// product is wrapped in a conversion, which forbids that. math.Sqrt, Floor and Round are exact, and
// so safe to use.
package portable

import "math"

// ln2High has few enough bits that its product with any binary exponent is exact.
const (
	ln2High = 0x1.62e42feep-1
	ln2Low  = math.Ln2 - ln2High
)

// Exp returns e**x, to within a few units in the last place.
func Exp(x float64) float64 {
	switch {
	case math.IsNaN(x):
		return x
	case x > 710:
		return math.Inf(1)
	case x < -746:
		return 0
	}
	k := math.Round(x / math.Ln2)
	r := x - float64(k*ln2High) - float64(k*ln2Low)
	sum := 1.0
	for n := 14.0; n > 0; n-- {
		sum = 1 + float64(sum*r)/n
	}
	return math.Ldexp(sum, int(k))
}

// Log returns the natural logarithm of x, to within a few units in the last place.
func Log(x float64) float64 {
	if x <= 0 || math.IsNaN(x) || math.IsInf(x, 0) {
		return math.Log(x)
	}
	m, k := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, k = m+m, k-1
	}
	s := (m - 1) / (m + 1) // log m = 2 atanh s
	square, sum := float64(s*s), 0.0
	for n := 23.0; n > 0; n -= 2 {
		sum = 2/n + float64(sum*square)
	}
	return float64(float64(k)*ln2High) + (float64(s*sum) + float64(float64(k)*ln2Low))
}

// Pow returns x**y for x >= 0. Its relative error grows with the size of y log x.
func Pow(x, y float64) float64 {
	if y == 0 {
		return 1
	}
	return Exp(float64(y * Log(x)))
}

// Sincos returns the sine and cosine of an angle of at most some thousand radians.
func Sincos(x float64) (sin, cos float64) {
	const quarterHigh = 0x1.921fb544p0
	k := math.Round(x / (math.Pi / 2))
	r := x - float64(k*quarterHigh) - float64(k*(math.Pi/2-quarterHigh))
	square := float64(r * r)
	sin, cos = 1, 1
	for n := 18.0; n > 0; n -= 2 {
		sin = 1 - float64(sin*square)/(n*(n+1))
		cos = 1 - float64(cos*square)/(n*(n-1))
	}
	sin = float64(sin * r)
	for range int64(k) & 3 {
		sin, cos = cos, -sin
	}
	return sin, cos
}
