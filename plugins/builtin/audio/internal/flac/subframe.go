package flac

import (
	"encoding/binary"
	"math/bits"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/bitstream"
)

// fixed holds the weights of the fixed predictors, that of the oldest sample first.
var fixed = [5][]int64{{}, {1}, {-1, 2}, {1, -3, 3}, {-1, 4, -6, 4}}

// readSubframe reads one channel of a frame.
func readSubframe(r *bitstream.Reader, out []int64, depth int) (err error) {
	kind, wasted := r.Bits(7), 0
	if r.Flag() {
		wasted = readUnary(r) + 1
	}
	switch depth -= wasted; {
	case depth < 1:
		return errDamaged
	case kind == 0:
		constant := r.Signed(depth)
		for i := range out {
			out[i] = constant
		}
	case kind == 1:
		readPlain(r, out, depth)
	case kind >= 8 && kind <= 12:
		err = readPredicted(r, out, depth, kind-8, true)
	case kind >= 32 && kind < 64:
		err = readPredicted(r, out, depth, kind-31, false)
	default:
		return errDamaged
	}
	if wasted > 0 {
		for i := range out {
			out[i] <<= wasted
		}
	}
	return err
}

func readPlain(r *bitstream.Reader, out []int64, depth int) {
	if depth == 0 {
		clear(out)
		return
	}
	for i := range out {
		out[i] = r.Signed(depth)
	}
}

func readUnary(r *bitstream.Reader) (zeros int) {
	for !r.Overrun() && !r.Flag() {
		zeros++
	}
	return zeros
}

func readPredicted(r *bitstream.Reader, out []int64, depth, order int, isFixed bool) error {
	if order > len(out) {
		return errDamaged
	}
	readPlain(r, out[:order], depth)
	var weights [32]int64
	shift := 0
	if isFixed {
		copy(weights[:], fixed[order])
	} else {
		precision := r.Bits(4) + 1
		if shift = int(r.Signed(5)); shift < 0 || precision == 16 {
			return errDamaged
		}
		for i := range order {
			weights[order-1-i] = r.Signed(precision)
		}
	}
	if err := readResidual(r, out, order); err != nil {
		return err
	}
	predict(out, weights[:order], uint(shift))
	return nil
}

// predict adds to each residual the weighted sum of the samples before it.
func predict(out, weights []int64, shift uint) {
	const unrolled = 8 // the highest order of the encoder's usual settings
	order, end := len(weights), len(out)
	if order <= unrolled {
		end = min(end, unrolled)
	}
	for i := order; i < end; i++ {
		var sum int64
		for j, x := range out[i-order:][:len(weights)] {
			sum += weights[j] * x
		}
		out[i] += sum >> (shift & 63)
	}
	if end == len(out) {
		return
	}
	var w [unrolled]int64
	copy(w[unrolled-order:], weights)
	last := out[unrolled-1]
	for i := 0; i+unrolled < len(out); i++ {
		x := (*[unrolled + 1]int64)(out[i : i+unrolled+1])
		last = x[8] + (w[0]*x[0]+w[1]*x[1]+w[2]*x[2]+w[3]*x[3]+w[4]*x[4]+w[5]*x[5]+w[6]*x[6]+w[7]*last)>>(shift&63)
		x[8] = last
	}
}

func readResidual(r *bitstream.Reader, out []int64, order int) error {
	method, partitions := r.Bits(2), 1<<r.Bits(4)
	size := len(out) / partitions
	if method > 1 || size*partitions != len(out) || size < order {
		return errDamaged
	}
	for start, end := order, size; end <= len(out); start, end = end, end+size {
		if k := r.Bits(4 + method); k == 16<<method-1 {
			readPlain(r, out[start:end], r.Bits(5))
		} else {
			readRice(r, out[start:end], uint(k))
		}
		if r.Overrun() {
			return bitstream.ErrTruncated
		}
	}
	return nil
}

func readRice(r *bitstream.Reader, out []int64, k uint) {
	unfold := func(u uint64) int64 { return int64(u>>1) ^ -int64(u&1) }
	for i := 0; i < len(out); i++ {
		// Take all the codes that one load holds, for as long as it holds any.
		for pos := uint(r.Pos); pos>>3+8 <= uint(len(r.Data)); r.Pos = int(pos) {
			w, used := binary.BigEndian.Uint64(r.Data[pos>>3:])<<(pos&7), uint(0)
			for ; i < len(out); i++ {
				zeros := uint(bits.LeadingZeros64(w | 1))
				n := zeros + k + 1
				if used+n > 57 {
					break
				}
				// The code's top bits are its low part under the 1 that ends its zeros.
				out[i] = unfold(w>>(-n&63) + uint64(zeros-1)<<(k&63))
				w, used = w<<(n&63), used+n
			}
			if pos += used; used == 0 {
				break
			}
		}
		if i < len(out) {
			high := readUnary(r)
			out[i] = unfold(uint64(high<<k | r.Bits(int(k))))
		}
	}
}
