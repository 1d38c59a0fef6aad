package table

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cespare/xxhash/v2"
)

func TestVectorsHashAsGoDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	divisors := []uint64{1, 2, 3, 1_000_000, 1<<30 - 1, 1 << 30, 1<<30 + 1, 1 << 32, math.MaxInt64}
	for range 300 {
		divisors = append(divisors, 1+random.Uint64N(1<<30)>>random.IntN(30))
	}
	for _, divisor := range divisors {
		m, n := newModulus(divisor), random.IntN(2000)
		from, want := make([]uint64, n), make([]int64, n)
		for i := range from {
			from[i] = random.Uint64() >> random.IntN(65)
			want[i] = int64(xxhash.Sum64(binary.LittleEndian.AppendUint64(nil, from[i])) % divisor)
		}
		plain, vectors := make([]int64, n), make([]int64, n)
		m.hashWords(plain, from)
		done := m.hashVectors(vectors, from)
		if !slices.Equal(plain, want) || !slices.Equal(vectors[:done], want[:done]) {
			t.Fatalf("%d words modulo %d differ from the library's", n, divisor)
		}
	}
}
