package core_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/op"
)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Error("it never happened that " + what)
			return
		}
	}
}

func TestOneSlowSampleDoesNotIdleTheOtherWorkers(t *testing.T) {
	for _, steps := range []string{"costly, {batch: 64}", "keep_x, costly, {batch: 64}"} {
		w := new(world)
		w.before = func(step, key string) error {
			if step == "costly" && key == "s0" {
				eventually(t, "ten later batches were computed", func() bool { return len(w.seen("costly")) > 640 })
			}
			return nil
		}
		next(t, w.open(t, document(5000, steps), core.Options{Workers: 2}))
	}
}

func TestSlowStorageGetsManyReadsInFlight(t *testing.T) {
	var reading, most, computing atomic.Int64
	w := &world{before: func(step, _ string) error {
		if step != op.SourceStep {
			if computing.Add(1) > 2 {
				t.Error("more steps ran at once than there are workers")
			}
			computing.Add(-1)
			return nil
		}
		most.Store(max(most.Load(), reading.Add(1)))
		time.Sleep(5 * time.Millisecond)
		reading.Add(-1)
		return nil
	}}
	l := w.open(t, document(400, "noise, {batch: 8}"), core.Options{Workers: 2, Optimize: "prefetch"})
	if epoch(t, l); most.Load() < 16 {
		t.Errorf("at most %d reads were in flight", most.Load())
	}
}

// In a bubble, Wait returns only when the loader has done all that it will do unasked.
func TestASlowTrainerBoundsTheWorkAhead(t *testing.T) {
	const batchBytes = 8 * 100_000 * 8
	for memory, most := range map[int64]int{0: 30, batchBytes + batchBytes/2: 2} {
		synctest.Test(t, func(t *testing.T) {
			w := new(world)
			l := w.open(t, "source: {numbers: {n: 1000, width: 100000}}\nsteps: [{batch: 8}]", core.Options{Workers: 1, Memory: memory, Optimize: "prefetch"})
			next(t, l)
			synctest.Wait()
			if read, used := len(w.seen(op.SourceStep)), l.Stats().MemoryBytes; read < 16 || read > 8*most || (memory > 0 && used > memory) {
				t.Errorf("with a budget of %d: read %d samples, and holds %d bytes", memory, read, used)
			}
		})
	}
}

func TestWithoutPrefetchNothingIsReadAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := new(world)
		next(t, w.open(t, document(100, "{batch: 8}"), core.Options{Optimize: "none"}))
		synctest.Wait()
		if read := len(w.seen(op.SourceStep)); read != 8 {
			t.Errorf("it read %d samples", read)
		}
	})
}

func TestHeldBatchesAreNotReused(t *testing.T) {
	text := "source: {numbers: {n: 400, width: 600}}\nsteps: [costly, {batch: 2}]"
	l := open(t, text, core.Options{})
	var held []*core.Batch
	for range 200 {
		b, err := l.Next(context.Background())
		check(t, err)
		held = append(held, b)
	}
	want := digest(held...)
	for _, b := range held[:100] {
		clear(b.Get("x").Data) // If it aliased the cache, the next epoch would show it.
	}
	kept := digest(held[100:]...)
	if next(t, l); digest(epoch(t, l)...) != want || l.Close() != nil || digest(held[100:]...) != kept {
		t.Error("a batch shares memory with something")
	}
}
