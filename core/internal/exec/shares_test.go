package exec

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// load is a loader whose workers run calls of one length, on the test's fake clock.
type load struct {
	workers int
	call    time.Duration
	yields  bool
}

// compete returns the cores that each load held on average, and their sum.
func compete(t *testing.T, cores int, loads ...load) (held []float64, total float64) {
	const span, quantum = 20 * time.Second, 5 * time.Millisecond
	synctest.Test(t, func(*testing.T) {
		all := NewSharedCores(cores)
		ctx, stop := context.WithTimeout(context.Background(), span)
		defer stop()
		var running sync.WaitGroup
		var shares []*Share
		for _, l := range loads {
			s := all.Join(l.workers)
			shares = append(shares, s)
			for worker := range l.workers {
				random := rand.New(rand.NewPCG(uint64(len(shares)), uint64(worker)))
				running.Go(func() {
					for ctx.Err() == nil && s.Acquire(ctx) == nil {
						for left := l.call; left > 0 && ctx.Err() == nil; left -= quantum {
							time.Sleep(quantum/2 + time.Duration(random.Int64N(int64(quantum))))
							if l.yields {
								s.Yield()
							}
						}
						s.Release()
						time.Sleep(time.Duration(random.Int64N(int64(quantum / 25)))) // The next read.
					}
				})
			}
			synctest.Wait() // The first takes all cores before the next arrives.
		}
		running.Wait()
		for _, s := range shares {
			held = append(held, s.Used().Seconds()/span.Seconds())
			total += held[len(held)-1]
		}
	})
	return held, total
}

func TestLoadersShareCoresEqually(t *testing.T) {
	brief := load{workers: 2, call: 5 * time.Millisecond}
	for name, c := range map[string]struct {
		loads []load
		total float64
	}{
		"beside endless calls that yield": {[]load{{2, time.Hour, true}, brief}, 2},
		"two beside them":                 {[]load{{2, time.Hour, true}, brief, brief}, 2},
		// The kernel then divides two cores among four threads.
		"beside endless calls that cannot yield": {[]load{{2, time.Hour, false}, brief}, 4},
	} {
		held, total := compete(t, 2, c.loads...)
		for _, cores := range held {
			if due := c.total / float64(len(held)); cores < 0.9*due || total > 1.1*c.total {
				t.Errorf("%s: the loaders held %.2f cores", name, held)
			}
		}
	}
	if held, _ := compete(t, 2, brief, load{1, 5 * time.Millisecond, false}); min(held[0], held[1]) < 0.9 {
		t.Errorf("with fewer workers: the loaders held %.2f cores", held)
	}
	if held, _ := compete(t, 2, load{2, 400 * time.Millisecond, false}, brief); held[1] < 0.9*held[0] {
		t.Errorf("beside long calls: the loaders held %.2f cores", held)
	}
}

func TestAWaitThatIsGivenUpHoldsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := NewSharedCores(1)
		first, second := all.Join(1), all.Join(1)
		_ = first.Acquire(t.Context())
		ctx, stop := context.WithTimeout(t.Context(), time.Millisecond)
		defer stop()
		if second.Acquire(ctx) == nil {
			t.Fatal("two loaders that are level both got the one core")
		}
		first.Release()
		var granted atomic.Bool
		go func() { granted.Store(second.Acquire(t.Context()) == nil) }()
		if synctest.Wait(); !granted.Load() {
			t.Error("the free core was not granted")
		}
	})
}
