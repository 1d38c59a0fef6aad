package table

import (
	"errors"
	"math"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

var errHashOfFloat = errors.New("it holds floats, and only integers, strings and bytes are hashed; `cast` ids to int64, or use `bucketize`")

func hashBucket() op.Operator {
	spec := op.Spec{
		Name: "hash_bucket",
		Doc: "Replaces each integer, string or bytes by its hash modulo `buckets`, as int64. The hash is XXH64 with seed 0, " +
			"of a string's UTF-8 or of an integer's 8 little-endian bytes.",
		Params: []op.Param{{Name: "buckets", Type: op.Int, Required: true, Min: new(1.0), Doc: "The number of results, such as the rows of an embedding table."}},
	}
	return elementwiseOperator(spec, func(p op.Params) (elementwise, error) {
		m := newModulus(uint64(p.Int("buckets")))
		return elementwise{
			result: func(dtype record.DType) (record.DType, error) {
				if isFloat(dtype) {
					return 0, errHashOfFloat
				}
				return record.Int64, nil
			},
			numbers: m.hashIntegers,
			text:    func(text []byte) int64 { return m.of(xxhash.Sum64(text)) },
		}, nil
	})
}

// modulus takes remainders by multiplying, which is several times as fast as dividing.
type modulus struct{ divisor, inverse uint64 }

func newModulus(divisor uint64) modulus { return modulus{divisor, math.MaxUint64 / divisor} }

func (m modulus) of(x uint64) int64 {
	quotient, _ := bits.Mul64(x, m.inverse) // It is right, or one too small.
	rest := x - quotient*m.divisor
	return int64(min(rest, rest-m.divisor))
}

func (m modulus) hashIntegers(c *op.Chunk, out, v record.Value) (err error) {
	if v.DType != record.Uint64 {
		if v, err = convertTensor(c, v, record.Int64); err != nil {
			return err
		}
	}
	to, from := record.Elements[int64](out), record.Elements[uint64](v)
	done := m.hashVectors(to, from)
	m.hashWords(to[done:], from[done:])
	return nil
}

func (m modulus) hashWords(to []int64, from []uint64) {
	to = to[:len(from)]
	for i, x := range from {
		to[i] = m.of(hashWord(x))
	}
}

// hashWord is XXH64 of x's 8 bytes. Written out for that one length, it is inlined into the loop.
func hashWord(x uint64) uint64 {
	const (
		prime1 = 0x9E3779B185EBCA87
		prime2 = 0xC2B2AE3D27D4EB4F
		prime3 = 0x165667B19E3779F9
		prime4 = 0x85EBCA77C2B2AE63
		prime5 = 0x27D4EB2F165667C5
	)
	h := (prime5 + 8) ^ bits.RotateLeft64(x*prime2, 31)*prime1
	h = bits.RotateLeft64(h, 27)*prime1 + prime4
	h = (h ^ h>>33) * prime2
	h = (h ^ h>>29) * prime3
	return h ^ h>>32
}
