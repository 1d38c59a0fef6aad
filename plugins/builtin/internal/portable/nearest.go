package portable

import "math"

// wide is the sum of two floats, of which the second lies below the last bit of the first.
type wide struct{ high, low float64 }

func sumOf(a, b float64) wide {
	sum := a + b
	fromB := sum - a
	return wide{sum, (a - (sum - fromB)) + (b - fromB)}
}

func (w wide) plus(v wide) wide {
	sum := sumOf(w.high, v.high)
	return sumOf(sum.high, sum.low+w.low+v.low)
}

// math.FMA is exact on every CPU, and gives what a product or a quotient has lost.
func (w wide) times(x float64) wide {
	product := float64(w.high * x)
	return sumOf(product, math.FMA(w.high, x, -product)+float64(w.low*x))
}

func (w wide) over(x float64) wide {
	quotient := w.high / x
	return sumOf(quotient, (math.FMA(-quotient, x, w.high)+w.low)/x)
}

// NearestSincos returns the floats nearest to the sine and cosine of an angle of at most one turn either
// way, as C's library nearly always does. It is slower than Sincos.
func NearestSincos(x float64) (sin, cos float64) {
	sums, term := [2]wide{{high: 1}}, wide{high: 1}
	for n := 1; n <= 60; n++ {
		if term = term.times(x).over(float64(n)); n%2 == 0 {
			term = wide{-term.high, -term.low}
		}
		sums[n%2] = sums[n%2].plus(term)
	}
	return sums[1].high, sums[0].high
}
