package cache

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/memory"
)

// fill offers a rack samples of 1 MiB until it refuses one, and returns how many it took.
func fill(r *rack) (taken int) {
	for r.put(Key{byte(r.used >> 20)}, 1<<20-indexOverhead-48, func([]byte) {}) != nil {
		taken++
	}
	return taken
}

func openRack(t *testing.T, tier *Memory) *rack {
	store := Open(Config{Memory: 1, Shared: tier})
	r, err := tier.join(store, "results")
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestATierStopsGrowingWhileTheMachineIsLowOnMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tier := NewMemory(100<<20, &memory.Budget{})
		tier.Contribute(Contributor{}, 100<<20)
		free := int64(20 << 20)
		tier.scarce = func() bool { return tier.Used() > free }
		r := openRack(t, tier)
		defer r.free()
		if taken := fill(r); taken < 20 || taken > 21+lookEvery>>20 || r.hasRoom() {
			t.Errorf("it took %d MiB where 20 were free", taken)
		}
		free = 1 << 30
		time.Sleep(2 * lookAgainAfter) // on the test's own clock
		if fill(r); tier.Used()>>20 != 99 {
			t.Errorf("once memory was free again, it grew to %d bytes", tier.Used())
		}
	})
}

func TestASharedTierHoldsTheSharesOfTheRanksThatJoined(t *testing.T) {
	tier := NewMemory(25<<20, &memory.Budget{})
	tier.scarce = func() bool { return false }
	r := openRack(t, tier)
	defer r.free()
	for _, c := range []struct{ rank, more int }{{0, 10}, {0, 0}, {1, 10}, {2, 5}, {3, 0}} {
		tier.Contribute(Contributor{Rank: c.rank}, 10<<20)
		if taken := fill(r); taken != c.more {
			t.Errorf("rank %d made room for %d MiB, want %d", c.rank, taken, c.more)
		}
	}
}
