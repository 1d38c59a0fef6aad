package memory

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func inPlace(wait func()) { wait() }

func TestTasksThatHoldAndWaitEndWithinTheBudgetAndOneTask(t *testing.T) {
	const limit, steps, mostStep = 1000, 3, 700
	for seed := range uint64(50) {
		synctest.Test(t, func(t *testing.T) {
			host := &Budget{Limit: limit}
			var tasks sync.WaitGroup
			for loader := range uint64(3) {
				b := &Budget{Limit: limit / int64(1+loader)}
				defer b.Join(host)()
				for task := range uint64(12) {
					random := rand.New(rand.NewPCG(seed, 100*loader+task))
					tasks.Go(func() {
						a := Arena{Budget: b}
						defer a.Reset()
						var total int64
						for range steps {
							total += random.Int64N(mostStep)
							if err := a.Reserve(t.Context(), total, inPlace); err != nil || host.Used() > limit+steps*mostStep {
								t.Errorf("seed %d: %d bytes in use, %v", seed, host.Used(), err)
							}
							time.Sleep(time.Duration(random.IntN(1000)))
						}
					})
				}
			}
			if tasks.Wait(); host.Used() != 0 {
				t.Errorf("%d bytes are left", host.Used())
			}
		})
	}
}

// reserving starts a reservation, and returns what reports whether that has ended.
func reserving(ctx context.Context, a *Arena, bytes int64) func() bool {
	var ended atomic.Bool
	go func() {
		_ = a.Reserve(ctx, bytes, inPlace)
		ended.Store(true)
	}()
	synctest.Wait()
	return func() bool {
		synctest.Wait()
		return ended.Load()
	}
}

func TestOnlyTheNextBatchMayExceedTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &Budget{Limit: 100}
		later, next := &Arena{Budget: b, Due: new(atomic.Bool)}, &Arena{Budget: b}
		laterEnded := reserving(t.Context(), later, 500)
		if !reserving(t.Context(), next, 500)() || laterEnded() {
			t.Fatal("the batches did not go in their order")
		}
		if next.Reset(); laterEnded() {
			t.Fatal("a batch that nobody waits for exceeded the budget")
		}
		later.Due.Store(true)
		if b.Wake(); !laterEnded() {
			t.Error("it did not go once it was due")
		}
	})
}

func TestALoaderThatHangsHoldsUpAnotherOnlyForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, hung, other := &Budget{Limit: 100}, &Budget{Limit: 100}, &Budget{Limit: 100}
		defer hung.Join(host)()
		defer other.Join(host)()
		reserving(t.Context(), &Arena{Budget: hung}, 500)
		ended := reserving(t.Context(), &Arena{Budget: other}, 500)
		if ended() {
			t.Fatal("two tasks of one host exceeded its budget")
		}
		if time.Sleep(stuckAfter); !ended() {
			t.Error("it still waits")
		}
	})
}
