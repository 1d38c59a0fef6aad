package portable

import (
	"math"
	"testing"
)

func TestFunctionsAgreeWithPackageMath(t *testing.T) {
	near := func(name string, x, got, want, scale float64) {
		t.Helper()
		if math.Abs(got-want) > 1e-14*scale {
			t.Fatalf("%s(%v) = %v, want %v", name, x, got, want)
		}
	}
	for x := -40.0; x < 40; x += 0.0137 {
		e := math.Exp(x)
		near("Exp", x, Exp(x), e, e)
		near("Log", e, Log(e), math.Log(e), math.Abs(x))
		near("Pow", e, Pow(e, 0.3), math.Pow(e, 0.3), math.Pow(e, 0.3))
		sin, cos := NearestSincos(x / 7)
		near("nearest sin", x/7, sin, math.Sin(x/7), 0.1)
		near("nearest cos", x/7, cos, math.Cos(x/7), 0.1)
		sin, cos = Sincos(x)
		near("sin", x, sin, math.Sin(x), 1)
		near("cos", x, cos, math.Cos(x), 1)
	}
	if Exp(0) != 1 || Log(1) != 0 || Pow(0, 2) != 0 || Pow(0, 0) != 1 || !math.IsInf(Exp(1000), 1) {
		t.Error("a special value is wrong")
	}
}
