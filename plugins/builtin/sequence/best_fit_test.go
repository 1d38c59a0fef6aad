package sequence

import (
	"testing"

	"pgregory.net/rapid"
)

func TestBestFitFillsAsWellAsAnySet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		room := rapid.IntRange(1, searchedRoom).Draw(t, "room")
		lengths := rapid.SliceOfN(rapid.IntRange(1, room), 1, 10).Draw(t, "lengths")
		tokens := func(has func(int) bool) (sum int) {
			for i, n := range lengths {
				if has(i) {
					sum += n
				}
			}
			return sum
		}
		best := 0
		for set := 1; set < 1<<len(lengths); set += 2 { // every set with the oldest
			if sum := tokens(func(i int) bool { return set>>i&1 == 1 }); sum <= room {
				best = max(best, sum)
			}
		}
		chosen := bestFit(lengths, room)
		if got := tokens(func(i int) bool { return chosen[i] }); got != best || !chosen[0] {
			t.Fatalf("%v has %d tokens, and the best set %d", chosen, got, best)
		}
	})
}
