package parquet

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"

	"github.com/parquet-go/parquet-go/format"
)

var errDecimal = errors.New("its decimal has too many digits to be read exactly; store it as a string, or leave it out of `columns`")

// mostScale is far more digits than any writer allows, and bounds the work on a damaged file.
const mostScale = 1000

// decimalBits reads a decimal as an int64 if it has no scale, and otherwise as the nearest float64. It
// fails where that would change the digits before the point.
func (l *leaf) decimalBits(stored []byte) (bits uint64, ok bool) {
	const exactIntegers, exactPowers = 1 << 53, 22 // of a float64
	scale := l.Scale
	n, large := unscaled(stored, l.Physical)
	switch {
	case scale == 0:
		return uint64(n), large == nil
	case large == nil && n >= -exactIntegers && n <= exactIntegers && scale <= exactPowers:
		return math.Float64bits(float64(n) / math.Pow10(scale)), true
	case large == nil:
		large = big.NewInt(n)
	}
	divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	x, exact := new(big.Rat).SetFrac(large, divisor).Float64()
	return math.Float64bits(x), exact || math.Abs(x) < exactIntegers
}

// unscaled returns a decimal's digits, in large if an int64 cannot hold them.
func unscaled(digits []byte, physical format.Type) (n int64, large *big.Int) {
	switch physical {
	case format.Int32:
		return int64(int32(binary.LittleEndian.Uint32(digits))), nil
	case format.Int64:
		return int64(binary.LittleEndian.Uint64(digits)), nil
	}
	negative := len(digits) > 0 && digits[0] >= 0x80
	if negative {
		n = -1
	}
	for _, digit := range digits {
		if n<<8>>8 != n {
			large = new(big.Int).SetBytes(digits)
			break
		}
		n = n<<8 | int64(digit)
	}
	if large != nil && negative {
		large.Sub(large, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
	}
	return n, large
}
