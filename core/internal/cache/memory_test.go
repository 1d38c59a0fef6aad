package cache

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/memory"
)

// fill offers a partition samples of 1 MiB until it refuses one, and returns how many it took.
func fill(p *memoryPartition) (taken int) {
	for p.put(Key{byte(p.used >> 20)}, 1<<20-indexOverhead-48, func([]byte) {}) != nil {
		taken++
	}
	return taken
}

func openPartition(t *testing.T, tier *Memory) *memoryPartition {
	store := Open(Config{Memory: 1, Shared: tier})
	p, err := tier.join(store, "results")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestATierStopsGrowingWhileTheMachineIsLowOnMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tier := NewMemory(100<<20, &memory.Budget{})
		tier.Contribute(Contributor{}, 100<<20)
		free := int64(20 << 20)
		tier.scarce = func() bool { return tier.Used() > free }
		p := openPartition(t, tier)
		defer p.free()
		if taken := fill(p); taken < 20 || taken > 21+lookEvery>>20 || p.hasRoom() {
			t.Errorf("it took %d MiB where 20 were free", taken)
		}
		free = 1 << 30
		time.Sleep(2 * lookAgainAfter) // on the test's own clock
		if fill(p); tier.Used()>>20 != 99 {
			t.Errorf("once memory was free again, it grew to %d bytes", tier.Used())
		}
	})
}

func TestASharedTierHoldsTheSharesOfTheRanksThatJoined(t *testing.T) {
	tier := NewMemory(25<<20, &memory.Budget{})
	tier.scarce = func() bool { return false }
	p := openPartition(t, tier)
	defer p.free()
	for _, c := range []struct{ rank, more int }{{0, 10}, {0, 0}, {1, 10}, {2, 5}, {3, 0}} {
		tier.Contribute(Contributor{Rank: c.rank}, 10<<20)
		if taken := fill(p); taken != c.more {
			t.Errorf("rank %d made room for %d MiB, want %d", c.rank, taken, c.more)
		}
	}
}
