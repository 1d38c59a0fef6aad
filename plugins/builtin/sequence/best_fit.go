package sequence

import (
	"math/big"
	"math/bits"
)

// A search takes the time of its candidates times its room, so these bound both. Either leaves enough ways to fill a row.
const (
	searchedRoom   = 4096
	mostCandidates = 1024
)

// bestFit chooses the sequences of one row, from lengths that are in order of arrival. The oldest always goes, so
// that none waits for ever and the order stays shuffled. Of the others it takes the set that leaves the least room,
// and prefers older ones.
func bestFit(lengths []int, room int) []bool {
	chosen := make([]bool, len(lengths))
	first := 0
	for first < len(lengths) && (first == 0 || room-lengths[first] >= searchedRoom) {
		chosen[first] = true
		room -= lengths[first]
		first++
	}
	// Bit n of reached says that some set has n tokens, and newest[n] is the last sequence of the first such set.
	reached, newest := big.NewInt(1), make([]int32, room+1)
	fitting := new(big.Int).Lsh(reached, uint(room+1))
	fitting.Sub(fitting, reached)
	added := new(big.Int)
	for i, tried := first, 0; i < len(lengths) && tried < mostCandidates && reached.Bit(room) == 0; i++ {
		if lengths[i] > room {
			continue
		}
		tried++
		added.Lsh(reached, uint(lengths[i])).And(added, fitting).AndNot(added, reached)
		for at, word := range added.Bits() {
			for ; word != 0; word &= word - 1 {
				newest[at*bits.UintSize+bits.TrailingZeros(uint(word))] = int32(i)
			}
		}
		reached.Or(reached, added)
	}
	for n := reached.BitLen() - 1; n > 0; n -= lengths[newest[n]] {
		chosen[newest[n]] = true
	}
	return chosen
}
